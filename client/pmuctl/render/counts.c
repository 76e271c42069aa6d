#include "client/pmuctl/render/counts.h"

#include <math.h>

#include "client/pmuctl/base/memory.h"
#include "proto/cpuset.h"

bool event_is_clock(const struct json_object *event)
{
        return field_is(event, "unit", "ns");
}

const char *event_unit(const struct json_object *event)
{
        return event_is_clock(event) ? "ms" : field_text(event, "unit") ?: "";
}

double event_factor(const struct json_object *event)
{
        return field_real(event, "scale") / (event_is_clock(event) ? NS_PER_MS : 1);
}

struct figure format_event_count(const struct json_object *event, const struct json_object *count,
                                 const char *key)
{
        if (!field(count, key))
                return figure(UNKNOWN);
        if (event_factor(event) == 1)
                return format_count(field_number(count, key));
        return format_real(field_real(count, key) * event_factor(event), 2);
}

void rate_cells(struct table *table, const struct json_object *event, double count,
                double elapsed_ns)
{
        double per_ns = count * field_real(event, "scale") / elapsed_ns;
        double per_s = per_ns * NS_PER_S;

        if (!isfinite(per_ns)) {
                table_cell(table, NULL);
                table_cell(table, NULL);
        } else if (event_is_clock(event)) {
                table_cell(table, format_real(per_ns, 2).text);
                table_cell(table, "CPUs");
        } else {
                const char *prefix =
                        event_unit(event)[0] ? event_unit(event) : scale_to_prefix(&per_s);

                table_cell(table, format_real(per_s, 2).text);
                table_cell_format(table, "%s/s", prefix);
        }
}

static struct figure quality_word(const struct json_object *count)
{
        return format_word(field_is(count, "quality", "exact") ? NULL
                                                               : field_text(count, "quality"));
}

char *quality_describe(const struct json_object *count)
{
        struct figure word = quality_word(count);
        const char *reason = field_text(count, "reason");
        double coverage = field_real(count, "coverage");

        if (reason)
                return string_format("%s%s%s", word.text, word.text[0] ? ": " : "", reason);
        if (word.text[0] && coverage < 1)
                return string_format("%s: counted %s of the time", word.text,
                                     format_percent(coverage).text);
        return string_format("%s", word.text);
}

void grid_add_column(struct table *table, const char *name, const char *unit)
{
        CLEANUP(free)
        char *title = unit && unit[0] ? string_format("%s (%s)", name ?: "", unit) : NULL;

        table_column(table, title ? title : name, ALIGN_RIGHT);
        table_column(table, NULL, ALIGN_SUFFIX);
}

void grid_add_columns(struct table *table, const struct json_object *span, bool metrics)
{
        FIELD_FOREACH(event, span, "events")
                grid_add_column(table, field_text(event, "name"), event_unit(event));
        FIELD_FOREACH(metric, metrics ? span : NULL, "metrics")
                grid_add_column(table, field_text(metric, "name"), field_text(metric, "unit"));
}

void grid_add_value(struct table *table, const struct json_object *count, const char *key,
                    const char *number)
{
        struct figure word = quality_word(count);
        bool by_word = !field(count, key) && word.text[0];

        table_cell(table, !count ? NULL : (by_word ? word.text : number));
        table_cell(table, by_word ? NULL : word.text);
}

void grid_add_count(struct table *table, const struct json_object *event,
                    const struct json_object *count)
{
        grid_add_value(table, count, "count", format_event_count(event, count, "count").text);
}

/* The parts are in order, and mostly at the index of their CPU. */
static const struct json_object *cpu_part(const struct json_object *whole, int cpu)
{
        if (cpu == ALL_CPUS)
                return whole;

        for (size_t i = MIN(field_length(whole, "cpus"), (size_t)cpu + 1); i > 0; i--) {
                const struct json_object *part = field_item(whole, "cpus", i - 1);

                if (field_number(part, "cpu") == (uint64_t)cpu)
                        return part;
        }
        return NULL;
}

void grid_add_cells(struct table *table, const struct json_object *span, int cpu, bool metrics)
{
        FIELD_FOREACH(event, span, "events")
                grid_add_count(table, event, cpu_part(event, cpu));
        FIELD_FOREACH(metric, metrics ? span : NULL, "metrics") {
                const struct json_object *part = cpu_part(metric, cpu);

                grid_add_value(table, part, "value",
                               format_real(field_real(part, "value"), 2).text);
        }
}

void span_cpus(const struct json_object *span, struct cpuset *ret)
{
        *ret = (struct cpuset){ 0 };
        FIELD_FOREACH(event, span, "events")
                FIELD_FOREACH(part, event, "cpus")
                        if (field_number(part, "cpu") < LIMIT_CPUS)
                                cpuset_add(ret, (int)field_number(part, "cpu"));
}
