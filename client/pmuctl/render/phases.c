#include "client/pmuctl/render/phases.h"

#include <inttypes.h>
#include <math.h>

#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/render/result.h"

enum {
        MAX_NAME_WIDTH = 40,
};

/* A clock is shown in nanoseconds here, since a unit of work is often far below a millisecond. */
static void add_per_unit_columns(struct table *table, union span span)
{
        FIELD_FOREACH(event, span.interval, events)
                grid_add_column(table, field_text(event, name), field_text(event, unit));
}

static void add_per_unit(struct table *table, const struct rpc_event_count *event,
                         union count count, double units)
{
        double value = field_real(count.event, count) * field_real(event, scale) / units;
        /* Misses per unit are often a small fraction, which must keep its first three digits. */
        int decimals = value > 0 && value < 0.1 ? 2 - (int)floor(log10(value)) : 2;

        grid_add_value(table, count, count_value(count), format_real(value, decimals).text);
}

static void print_marks_per_unit(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 1 };

        table_column(&table, "MARK, PER UNIT", ALIGN_LEFT)->max_width = MAX_NAME_WIDTH;
        table_column(&table, "TIME", ALIGN_RIGHT);
        add_per_unit_columns(&table, field_item(detail, marks, 0));

        FIELD_FOREACH(mark, detail, marks) {
                uint64_t units = field_number(mark, units);

                if (units == 0)
                        continue;
                table_cell(&table, field_text(mark, label));
                table_cell(&table, span_ns(mark) < units
                                           ? "< 1 ns"
                                           : format_duration(span_ns(mark) / units).text);
                FIELD_FOREACH(event, mark, events)
                        add_per_unit(&table, event, event, (double)units);
        }
        table_print_section(&table, out);
}

static void add_phase(struct table *table, const char *label, uint64_t units, union span span)
{
        table_cell(table, label);
        table_cell(table, format_duration(span_ns(span)).text);
        table_cell(table, units > 0 ? format_count(units).text : NULL);
        grid_add_cells(table, span, ALL_CPUS, true);
}

void marks_print(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 1 };

        table_column(&table, "MARK", ALIGN_LEFT)->max_width = MAX_NAME_WIDTH;
        table_column(&table, "TIME", ALIGN_RIGHT);
        table_column(&table, "UNITS", ALIGN_RIGHT);
        grid_add_columns(&table, field_item(detail, marks, 0), true);

        FIELD_FOREACH(mark, detail, marks)
                add_phase(&table, field_text(mark, label), field_number(mark, units), mark);
        if (span_ns(field(detail, after_marks)) > 0)
                add_phase(&table, "(after the last mark)", 0, field(detail, after_marks));
        table_print_section(&table, out);
        print_marks_per_unit(out, detail);
}

static void add_region_columns(struct table *table, const char *title)
{
        table->n_keys = 2;
        table_column(table, title, ALIGN_LEFT)->max_width = MAX_NAME_WIDTH;
        table_column(table, "THREAD", ALIGN_LEFT);
}

static void add_region_cells(struct table *table, const struct rpc_region *region)
{
        table_cell(table, field_text(region, name));
        table_cell_format(table, "%" PRIu64 " %s", field_number(region, tid),
                          field_text(region, thread) ?: "");
}

/* Under rotation an event saw only some of the units, and is divided by those. */
static void print_regions_per_unit(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { 0 };

        add_region_columns(&table, "REGION, PER UNIT");
        for (size_t i = 0; region_event(detail, i); i++)
                grid_add_column(&table, field_text(region_event(detail, i), name),
                                field_text(region_event(detail, i), unit));

        FIELD_FOREACH(region, detail, regions) {
                if (field_number(region, units) == 0)
                        continue;
                add_region_cells(&table, region);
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
        table_cell(table, format_event_count(event, field(count, count)).text);
        table_cell_format(
                table, "in %s of calls",
                format_percent(field_real(count, calls) / field_real(region, calls)).text);
}

void regions_print(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { 0 };

        add_region_columns(&table, "REGION");
        table_column(&table, "CALLS", ALIGN_RIGHT);
        table_column(&table, "UNITS", ALIGN_RIGHT);
        for (size_t i = 0; region_event(detail, i); i++)
                grid_add_column(&table, field_text(region_event(detail, i), name),
                                event_unit(region_event(detail, i)));

        FIELD_FOREACH(region, detail, regions) {
                uint64_t units = field_number(region, units);

                add_region_cells(&table, region);
                table_cell(&table, format_count(field_number(region, calls)).text);
                table_cell(&table, units > 0 ? format_count(units).text : NULL);
                for (size_t i = 0; region_event(detail, i); i++)
                        add_region_count(&table, region_event(detail, i), region,
                                         field_item(region, events, i));
        }
        table_print_section(&table, out);
        print_regions_per_unit(out, detail);
}
