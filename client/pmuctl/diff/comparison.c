#include "client/pmuctl/diff/comparison.h"

JSON_ARRAY(struct diff_row) comparison_rows(const struct comparison *comparison,
                                            enum quantity_kind kind)
{
        void *lists[N_QUANTITY_KINDS] = {
                field_array(comparison, events),   field_array(comparison, metrics),
                field_array(comparison, per_unit), field_array(comparison, phases),
                field_array(comparison, regions),  field_array(comparison, symbols),
        };

        return lists[kind];
}

struct diff_row *comparison_find(const struct comparison *comparison, enum quantity_kind kind,
                                 const char *name, const char *place)
{
        JSON_FOREACH(row, comparison_rows(comparison, kind))
                if (field_is(row, name, name) && field_is(row, place, place))
                        return row;
        return NULL;
}

bool comparison_differs_in_units(const struct comparison *comparison)
{
        const struct diff_row *units = comparison_find(comparison, QUANTITY_METRIC, "units", NULL);

        return fabs(field_real(units, relative_change)) > 0.01;
}

char *row_gate_name(const struct diff_row *row)
{
        const char *place = field_text(row, place);

        return string_format("%s%s%s", field_text(row, name), place ? "@" : "", place ?: "");
}

double row_relative_change(const struct diff_row *row)
{
        return field(row, relative_change) ? field_real(row, relative_change)
                                           : field_real(row, change) * INFINITY;
}

bool row_is_paired(const struct diff_row *row)
{
        return field(field(row, a), median) || field(field(row, b), median);
}

struct estimate row_estimate(const struct diff_row *row)
{
        struct estimate estimate = { row_relative_change(row), field_real(row, low),
                                     field_real(row, high) };
        double margin = field_real(row, margin) / fabs(field_real(field(row, a), mean));

        if (!row_is_paired(row))
                return (struct estimate){ estimate.median, estimate.median - margin,
                                          estimate.median + margin };
        if (field_is(row, verdict, "untested") || field_is(row, verdict, "unknown"))
                return estimate;
        if (isnan(estimate.low))
                estimate.low = field_is(row, verdict, "higher") ? INFINITY : -INFINITY;
        if (isnan(estimate.high))
                estimate.high = field_is(row, verdict, "lower") ? -INFINITY : INFINITY;
        return estimate;
}

struct figure format_change(double relative)
{
        if (isnan(relative))
                return figure(UNKNOWN);
        if (isinf(relative))
                return figure("%cinf", relative > 0 ? '+' : '-');
        return figure("%s%s%%", relative > 0 ? "+" : "", format_real(100 * relative, 1).text);
}

struct figure row_format_interval(const struct diff_row *row)
{
        struct estimate estimate = row_estimate(row);

        if (isnan(estimate.low))
                return (struct figure){ 0 };
        return figure("%s to %s", format_change(estimate.low).text,
                      format_change(estimate.high).text);
}

bool row_has_changed(const struct diff_row *row)
{
        return field_is(row, verdict, "higher") || field_is(row, verdict, "lower");
}
