#include "client/pmuctl/render/render.h"

static void add_features(struct table *table, const struct rpc_properties *properties, bool working)
{
        const struct rpc_features *has = field(properties, features);
        const struct {
                bool works;
                const char *name;
        } features[] = {
                { field_flag(has, software), "software events" },
                { field_flag(has, hardware), "hardware events" },
                { field_flag(has, vendor_events), "vendor names" },
                { field_flag(has, kernel_mode), "kernel mode" },
                { field_flag(has, tracepoints), "tracepoints" },
                { field_flag(has, breakpoints), "breakpoints" },
                { field_flag(has, cpus), "CPU targets" },
                { field_flag(has, cgroups), "cgroup targets" },
                { field_flag(has, branches), "branch records" },
                { field_flag(has, user_read), "reads without a system call" },
        };
        struct buffer text = { 0 };

        for (size_t i = 0; i < ARRAY_SIZE(features); i++)
                if (features[i].works == working)
                        buffer_add_format(&text, "%s%s", text.size > 0 ? ", " : "",
                                          features[i].name);
        CLEANUP(free) char *list = string_from_buffer(&text);
        table_pair(table, working ? "Works" : "Does not work", list[0] ? list : NULL);
}

static struct figure format_counters(const struct rpc_pmu *pmu, const struct json_integer *number,
                                     const struct json_integer *bits)
{
        if (field_is(pmu, kind, "software"))
                return (struct figure){ 0 };
        if (!number)
                return figure("unknown");
        if (!bits)
                return format_count(json_number(number));
        return figure("%" PRIu64 " of %" PRIu64 " bits", json_number(number), json_number(bits));
}

static void print_pmus(FILE *out, const struct rpc_properties *properties)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(pmu, properties, pmus) {
                table_row(&table);
                table_left(&table, "PMU", field_text(pmu, name));
                table_left(&table, "KIND", field_text(pmu, kind));
                table_left(&table, "CPUS", field_text(pmu, cpus));
                table_left(&table, "PROGRAMMABLE",
                           format_counters(pmu, field(pmu, programmable_counters),
                                           field(pmu, programmable_bits))
                                   .text);
                table_left(&table, "FIXED",
                           format_counters(pmu, field(pmu, fixed_counters), field(pmu, fixed_bits))
                                   .text);
        }
        table_print_section(&table, out);
}

void properties_print(FILE *out, const struct rpc_properties *properties)
{
        CLEANUP(table_clear) struct table table = { 0 };
        const struct rpc_cpus *cpus = field(properties, cpus);

        table_pair(&table, "Host", field_text(properties, host));
        table_pair(&table, "Kernel", field_text(properties, kernel));
        table_pair(&table, "Architecture", field_text(properties, architecture));
        table_pair(&table, "Processor", field_text(properties, cpu_model));
        table_pair_format(&table, "CPUs online", "%" PRIu64 " (%s)", field_number(cpus, count),
                          field_text(cpus, online) ?: "");
        if (!field_is(cpus, present, field_text(cpus, online)))
                table_pair(&table, "CPUs present", field_text(cpus, present));
        table_pair(&table, "pmud", field_text(properties, version));
        table_pair_format(&table, "Your role", "%s (uid %" PRIu64 ")",
                          field_text(properties, role) ?: "", field_number(properties, uid));
        add_features(&table, properties, true);
        add_features(&table, properties, false);
        table_pair(&table, "Paranoid level", format_real(field_real(properties, paranoid), 0).text);
        table_pair(&table, "NMI watchdog",
                   field_flag(properties, nmi_watchdog) ? "holds a counter" : "off");
        if (field(properties, max_sample_rate_hz))
                table_pair_format(&table, "Sampling", "up to %s Hz",
                                  format_count(field_number(properties, max_sample_rate_hz)).text);
        table_print(&table, out);
        print_pmus(out, properties);
}
