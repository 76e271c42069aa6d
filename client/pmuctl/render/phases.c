#include "client/pmuctl/render/render.h"

#include <math.h>

enum {
        MAX_NAME_WIDTH = 40,
};

/* A clock is shown in nanoseconds here, since a unit of work is often far below a millisecond. */
static void add_per_unit(struct table *table, const struct rpc_event_count *event,
                         union count count, double units)
{
        double value = field_real(count.event, count) * field_real(event, scale) / units;
        /* Misses per unit are often a small fraction, which must keep its first three digits. */
        int decimals = value > 0 && value < 0.1 ? 2 - (int)floor(log10(value)) : 2;

        grid_add_value(table, event, field_text(event, unit), count, count_value(count),
                       format_real(value, decimals).text);
}

static void print_marks_per_unit(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 1 };

        FIELD_FOREACH(mark, detail, marks) {
                uint64_t units = field_number(mark, units);

                if (units == 0)
                        continue;
                table_row(&table);
                table_clipped(&table, "MARK, PER UNIT", MAX_NAME_WIDTH, field_text(mark, label));
                table_right(&table, "TIME",
                            span_ns(mark) < units ? "< 1 ns"
                                                  : format_duration(span_ns(mark) / units).text);
                FIELD_FOREACH(event, mark, events)
                        add_per_unit(&table, event, event, (double)units);
        }
        table_print_section(&table, out);
}

static void add_phase(struct table *table, const char *label, uint64_t units, union span span)
{
        table_row(table);
        table_clipped(table, "MARK", MAX_NAME_WIDTH, label);
        table_right(table, "TIME", format_duration(span_ns(span)).text);
        table_right(table, "UNITS", units > 0 ? format_count(units).text : NULL);
        grid_add_cells(table, span, ALL_CPUS);
}

void marks_print(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 1 };

        FIELD_FOREACH(mark, detail, marks)
                add_phase(&table, field_text(mark, label), field_number(mark, units), mark);
        if (span_ns(field(detail, after_marks)) > 0)
                add_phase(&table, "(after the last mark)", 0, field(detail, after_marks));
        table_print_section(&table, out);
        print_marks_per_unit(out, detail);
}

static void add_region_cells(struct table *table, const char *title,
                             const struct rpc_region *region)
{
        table_row(table);
        table_clipped(table, title, MAX_NAME_WIDTH, field_text(region, name));
        table_format(table, "THREAD", "%" PRIu64 " %s", field_number(region, tid),
                     field_text(region, thread) ?: "");
}

/* Under rotation an event saw only some of the units, and is divided by those. */
static void print_regions_per_unit(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 2 };

        FIELD_FOREACH(region, detail, regions) {
                if (field_number(region, units) == 0)
                        continue;

                add_region_cells(&table, "REGION, PER UNIT", region);
                for (size_t i = 0; region_event(detail, i); i++) {
                        const struct rpc_region_count *count = field_item(region, events, i);

                        add_per_unit(&table, region_event(detail, i), count,
                                     field_real(count, units));
                }
        }
        table_print_section(&table, out);
}

static void add_region_count(struct table *table, const struct rpc_event_count *event,
                             const struct rpc_region *region, const struct rpc_region_count *count)
{
        if (!field(count, count) || field_number(count, calls) >= field_number(region, calls)) {
                grid_add_count(table, event, count);
                return;
        }

        /* It is not extrapolated, so "scaled" would mislead. */
        grid_add_number(table, event, event_unit(event),
                        format_event_count(event, field(count, count)).text);
        table_suffix(
                table,
                figure("in %s of calls",
                       format_percent(field_real(count, calls) / field_real(region, calls)).text)
                        .text);
}

void regions_print(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 2 };

        FIELD_FOREACH(region, detail, regions) {
                uint64_t units = field_number(region, units);

                add_region_cells(&table, "REGION", region);
                table_right(&table, "CALLS", format_count(field_number(region, calls)).text);
                table_right(&table, "UNITS", units > 0 ? format_count(units).text : NULL);
                for (size_t i = 0; region_event(detail, i); i++)
                        add_region_count(&table, region_event(detail, i), region,
                                         field_item(region, events, i));
        }
        table_print_section(&table, out);
        print_regions_per_unit(out, detail);
}
