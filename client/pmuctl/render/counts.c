#include "client/pmuctl/render/counts.h"

#include <math.h>

#include "proto/cpuset.h"

uint64_t span_ns(union span span)
{
        if (field(span.interval, time_ns))
                return field_number(span.interval, time_ns) - field_number(span.interval, from_ns);
        return field_number(span.result, elapsed_ns);
}

union count span_entry(union span span, size_t index)
{
        size_t n_events = field_length(span.interval, events);

        if (index < n_events)
                return (union count){ field_item(span.interval, events, index) };
        return (union count){ .metric = field_item(span.interval, metrics, index - n_events) };
}

void *count_value(union count count)
{
        return (void *)field(count.event, count) ?: field(count.metric, value);
}

const struct rpc_event_count *region_event(const struct rpc_session_detail *run, size_t index)
{
        union count own = { .region = field_item(field_item(run, regions, 0), events, index) };

        /* An older pmud gives no scale, and has only the run's events. */
        return !own.region || field(own.region, scale) ? own.event : field_item(run, events, index);
}

bool event_is_clock(union count event)
{
        return field_is(event.event, unit, "ns");
}

const char *event_unit(union count event)
{
        return event_is_clock(event) ? "ms" : field_text(event.event, unit) ?: "";
}

double event_factor(union count event)
{
        return field_real(event.event, scale) / (event_is_clock(event) ? NS_PER_MS : 1);
}

struct figure format_event_count(union count event, const struct json_integer *count)
{
        if (!count)
                return figure(UNKNOWN);
        if (event_factor(event) == 1)
                return format_count(json_number(count));
        return format_real(json_real(count) * event_factor(event), 2);
}

void rate_cells(struct table *table, const char *title, const struct rpc_event_count *event,
                double count, double elapsed_ns)
{
        double per_ns = count * field_real(event, scale) / elapsed_ns;
        double per_s = per_ns * NS_PER_S;

        if (!isfinite(per_ns) || field_is(event, name, "duration_time")) {
                table_right(table, title, NULL);
                table_suffix(table, NULL);
        } else if (event_is_clock(event)) {
                table_right(table, title, format_real(per_ns, 2).text);
                table_suffix(table, "CPUs");
        } else {
                const char *prefix =
                        event_unit(event)[0] ? event_unit(event) : scale_to_prefix(&per_s);

                table_right(table, title, format_real(per_s, 2).text);
                table_suffix(table, figure("%s/s", prefix).text);
        }
}

static struct figure quality_word(union count count)
{
        return format_word(
                field_is(count.event, quality, "exact") ? NULL : field_text(count.event, quality));
}

char *quality_describe(union count count)
{
        struct figure word = quality_word(count);
        const char *reason = field_text(count.event, reason);
        double coverage = field_real(count.event, coverage);

        if (reason)
                return string_format("%s%s%s", word.text, word.text[0] ? ": " : "", reason);
        if (word.text[0] && coverage < 1)
                return string_format("%s: counted %s of the time", word.text,
                                     format_percent(coverage).text);
        return string_format("%s", word.text);
}

void grid_add_number(struct table *table, union count entry, const char *unit, const char *text)
{
        const char *name = field_text(entry.event, name);
        CLEANUP(free)
        char *title = unit && unit[0] ? string_format("%s (%s)", name ?: "", unit) : NULL;

        table_right(table, title ?: name, text);
}

void grid_add_value(struct table *table, union count entry, const char *unit, union count count,
                    bool known, const char *number)
{
        struct figure word = quality_word(count);
        bool by_word = !known && word.text[0];

        grid_add_number(table, entry, unit, !count.event ? NULL : (by_word ? word.text : number));
        table_suffix(table, by_word ? NULL : word.text);
}

void grid_add_count(struct table *table, const struct rpc_event_count *event, union count count)
{
        grid_add_value(table, event, event_unit(event), count, count_value(count),
                       format_event_count(event, count_value(count)).text);
}

/* The parts are in order, and mostly at the index of their CPU. */
static union count cpu_part(union count whole, int cpu)
{
        if (cpu == ALL_CPUS)
                return whole;

        for (size_t i = MIN(field_length(whole.event, cpus), (size_t)cpu + 1); i > 0; i--) {
                const struct rpc_cpu_count *part = field_item(whole.event, cpus, i - 1);

                if (field_number(part, cpu) == (uint64_t)cpu)
                        return (union count){ .cpu = part };
        }
        return (union count){ NULL };
}

void grid_add_cells(struct table *table, union span span, int cpu)
{
        FIELD_FOREACH(event, span.interval, events)
                grid_add_count(table, event, cpu_part(event, cpu));
        FIELD_FOREACH(metric, span.interval, metrics) {
                union count part = cpu_part(metric, cpu);

                grid_add_value(table, metric, field_text(metric, unit), part, count_value(part),
                               format_real(field_real(part.metric, value), 2).text);
        }
}

void span_cpus(union span span, struct cpuset *ret)
{
        *ret = (struct cpuset){ 0 };
        FIELD_FOREACH(event, span.interval, events)
                FIELD_FOREACH(part, event, cpus)
                        if (field_number(part, cpu) < LIMIT_CPUS)
                                cpuset_add(ret, (int)field_number(part, cpu));
}

const char *span_group(union span span, int cpu)
{
        FIELD_FOREACH(event, span.interval, events)
                if (cpu_part(event, cpu).cpu)
                        return field_text(cpu_part(event, cpu).cpu, group);
        return NULL;
}

struct figure span_row_name(union span span, int cpu)
{
        return span_group(span, cpu) ? figure("%s", span_group(span, cpu)) : figure("%d", cpu);
}
