#include "client/pmuctl/render/machine.h"

#include <inttypes.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/render/describe.h"
#include "client/pmuctl/render/format.h"
#include "client/pmuctl/render/holders.h"
#include "client/pmuctl/render/table.h"

/* Takes the value. */
static void add_pair(struct table *table, const char *key, char *value)
{
        table_pair(table, key, value[0] ? value : NULL);
        free(value);
}

static char *describe_features(const struct json_object *properties, bool working)
{
        static const char *const features[][2] = {
                { "software", "software events" },   { "hardware", "hardware events" },
                { "vendor_events", "vendor names" }, { "kernel_mode", "kernel mode" },
                { "tracepoints", "tracepoints" },    { "breakpoints", "breakpoints" },
                { "cpus", "CPU targets" },           { "cgroups", "cgroup targets" },
                { "branches", "branch records" },    { "user_read", "reads without a system call" },
        };
        struct buffer text = { 0 };

        for (size_t i = 0; i < ARRAY_SIZE(features); i++)
                if (field_flag(field(properties, "features"), features[i][0]) == working)
                        buffer_add_format(&text, "%s%s", text.size > 0 ? ", " : "", features[i][1]);
        return string_from_buffer(&text);
}

static struct figure format_counters(const struct json_object *pmu, const char *number,
                                     const char *bits)
{
        if (field_is(pmu, "kind", "software"))
                return (struct figure){ 0 };
        if (!field(pmu, number))
                return figure("unknown");
        if (!field(pmu, bits))
                return format_count(field_number(pmu, number));
        return figure("%" PRIu64 " of %" PRIu64 " bits", field_number(pmu, number),
                      field_number(pmu, bits));
}

static void print_pmus(FILE *out, const struct json_object *properties)
{
        CLEANUP(table_clear) struct table table = { 0 };

        table_column(&table, "PMU", ALIGN_LEFT);
        table_column(&table, "KIND", ALIGN_LEFT);
        table_column(&table, "CPUS", ALIGN_LEFT);
        table_column(&table, "PROGRAMMABLE", ALIGN_LEFT);
        table_column(&table, "FIXED", ALIGN_LEFT);
        FIELD_FOREACH(pmu, properties, "pmus") {
                table_cell(&table, field_text(pmu, "name"));
                table_cell(&table, field_text(pmu, "kind"));
                table_cell(&table, field_text(pmu, "cpus"));
                table_cell(&table,
                           format_counters(pmu, "programmable_counters", "programmable_bits").text);
                table_cell(&table, format_counters(pmu, "fixed_counters", "fixed_bits").text);
        }
        table_print_section(&table, out);
}

void properties_print(FILE *out, const struct json_object *properties)
{
        CLEANUP(table_clear) struct table table = { 0 };
        const struct json_object *cpus = field(properties, "cpus");

        table_pair(&table, "Host", field_text(properties, "host"));
        table_pair(&table, "Kernel", field_text(properties, "kernel"));
        table_pair(&table, "Architecture", field_text(properties, "architecture"));
        table_pair(&table, "Processor", field_text(properties, "cpu_model"));
        add_pair(&table, "CPUs",
                 string_format("%" PRIu64 " online (%s) of %s", field_number(cpus, "count"),
                               field_text(cpus, "online") ?: "",
                               field_text(cpus, "present") ?: ""));
        table_pair(&table, "pmud", field_text(properties, "version"));
        add_pair(&table, "Your role",
                 string_format("%s (uid %" PRIu64 ")", field_text(properties, "role") ?: "",
                               field_number(properties, "uid")));
        add_pair(&table, "Works", describe_features(properties, true));
        add_pair(&table, "Does not work", describe_features(properties, false));
        table_pair(&table, "Paranoid level",
                   format_real(field_real(properties, "paranoid"), 0).text);
        table_pair(&table, "NMI watchdog",
                   field_flag(properties, "nmi_watchdog") ? "holds a counter" : "off");
        if (field(properties, "max_sample_rate_hz"))
                add_pair(
                        &table, "Sampling",
                        string_format(
                                "up to %s Hz",
                                format_count(field_number(properties, "max_sample_rate_hz")).text));
        table_print(&table, out);
        print_pmus(out, properties);
}

static void print_outsiders(FILE *out, const struct json_object *status)
{
        CLEANUP(table_clear) struct table table = { 0 };

        if (field_length(status, "outsiders") == 0)
                return;

        table_column(&table, "PID", ALIGN_RIGHT);
        table_column(&table, "UID", ALIGN_RIGHT);
        table_column(&table, "COUNTERS", ALIGN_RIGHT);
        table_column(&table, "PROGRAM", ALIGN_LEFT);
        FIELD_FOREACH(outsider, status, "outsiders") {
                table_cell_format(&table, "%" PRIu64, field_number(outsider, "pid"));
                table_cell_format(&table, "%" PRIu64, field_number(outsider, "uid"));
                table_cell(&table, format_count(field_number(outsider, "counters")).text);
                table_cell(&table, field_text(outsider, "name"));
        }
        fputs("\nHolding counters outside pmud:\n", out);
        table_print(&table, out);
}

static struct figure format_many(const struct json_object *object, const char *key,
                                 const char *noun)
{
        uint64_t n = field_number(object, key);

        return figure("%s %s%s", field(object, key) ? format_count(n).text : UNKNOWN, noun,
                      plural(n));
}

static void add_store(struct table *table, const struct json_object *store)
{
        add_pair(table, "Store",
                 string_format("%s, %s in %s", format_many(store, "sessions", "session").text,
                               format_bytes(field_number(store, "file_bytes")).text,
                               field_text(store, "path") ?: ""));
        if (!field_flag(store, "healthy"))
                add_pair(table, "",
                         string_format("FAILING: %s; %s waits in memory%s",
                                       field_text(store, "problem") ?: "",
                                       format_bytes(field_number(store, "backlog_bytes")).text,
                                       field_flag(store, "exhausted") ? ", which is the limit"
                                                                      : ""));
}

static void print_health(FILE *out, const struct json_object *status)
{
        CLEANUP(table_clear) struct table table = { 0 };
        const struct json_object *cost = field(status, "cost");

        add_pair(&table, "Daemon",
                 string_format("pmud %s, pid %" PRIu64 ", up %s, %s",
                               field_text(status, "version") ?: "", field_number(status, "pid"),
                               format_duration(field_number(status, "uptime_ns")).text,
                               format_many(status, "connections", "connection").text));
        if (field_is(field(status, "helper"), "state", "dead"))
                table_pair(&table, "", "FAILING: its helper has died, so no run can start");
        add_store(&table, field(status, "store"));
        add_pair(&table, "Cost",
                 string_format("%s of CPU, %s of memory, %s, %s",
                               format_duration(field_number(cost, "cpu_ns")).text,
                               field(cost, "memory_bytes")
                                       ? format_bytes(field_number(cost, "memory_bytes")).text
                                       : UNKNOWN,
                               format_many(cost, "descriptors", "descriptor").text,
                               format_many(cost, "counters", "counter").text));
        if (field_number(cost, "drains") > 0)
                add_pair(&table, "Drains",
                         string_format(
                                 "%s, %s missed, at most %s late",
                                 format_count(field_number(cost, "drains")).text,
                                 format_count(field_number(cost, "missed_drains")).text,
                                 format_duration(field_number(cost, "max_drain_delay_ns")).text));
        table_print_section(&table, out);
}

void status_print(FILE *out, const struct json_object *status)
{
        fputs(field_length(status, "running") > 0 ? "Running:\n" : "No session is running.\n", out);
        holders_print(out, status, "running");
        if (field_length(status, "queue") > 0)
                fputs("\nWaiting, in this order:\n", out);
        holders_print(out, status, "queue");
        print_outsiders(out, status);
        print_health(out, status);
}

static char *describe_entry(const struct json_object *entry)
{
        CLEANUP(free) char *aliases = describe_list(entry, "aliases", ", ");
        CLEANUP(free) char *members = describe_list(entry, "metrics", ", ");
        struct buffer text = { 0 };

        if (!field_flag(entry, "works"))
                buffer_add_text(&text, field_text(entry, "reason") ?: "");
        else
                buffer_add_text(&text, members[0] ? members : field_text(entry, "description") ?: "");
        if (aliases[0])
                buffer_add_format(&text, "%s(also %s)", text.size > 0 ? " " : "", aliases);
        return string_from_buffer(&text);
}

struct section {
        const char *title;
        const char *key;
        /* They are many and have long names, so they get a table of their own. */
        bool tracepoints;
};

static void add_entries(struct table *table, const struct json_object *catalog,
                        const struct section *section, bool works)
{
        FIELD_FOREACH(entry, catalog, section->key) {
                if (field_flag(entry, "works") != works ||
                    field_is(entry, "kind", "tracepoint") != section->tracepoints)
                        continue;

                CLEANUP(free) char *description = describe_entry(entry);
                const char *for_whom = field_flag(entry, "restricted") ? "operators" : "yes";

                table_cell(table, field_text(entry, "name"));
                table_cell(table, section->tracepoints ? NULL : field_text(entry, "kind"));
                table_cell(table, works ? for_whom : "no");
                table_cell(table, description);
        }
}

void catalog_print(FILE *out, const struct json_object *catalog)
{
        static const struct section sections[] = {
                { "EVENT", "events" },
                { "TRACEPOINT", "events", true },
                { "METRIC", "metrics" },
                { "BUNDLE", "bundles" },
        };
        bool printed = false;

        for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
                CLEANUP(table_clear) struct table table = { 0 };

                table_column(&table, sections[i].title, ALIGN_LEFT);
                table_column(&table, "KIND", ALIGN_LEFT);
                table_column(&table, "WORKS", ALIGN_LEFT);
                table_column(&table, "DESCRIPTION, OR WHY NOT", ALIGN_LEFT);
                add_entries(&table, catalog, &sections[i], true);
                add_entries(&table, catalog, &sections[i], false);

                if (printed && table.n_cells > 0)
                        fputc('\n', out);
                printed |= table.n_cells > 0;
                table_print(&table, out);
        }
}
