#include "client/pmuctl/render/render.h"

#include <math.h>

static double row_value(const struct rpc_cgroup_row *row, size_t index)
{
        return fmax(json_real((struct json_real *)count_value(span_entry(row, index))), -INFINITY);
}

static int row_compare(const void *left, const void *right, void *index)
{
        const struct rpc_cgroup_row *a = *(void *const *)left, *b = *(void *const *)right;
        double x = row_value(a, *(size_t *)index), y = row_value(b, *(size_t *)index);

        return (x < y) - (x > y)
                       ?: strcmp(field_text(a, cgroup) ?: "", field_text(b, cgroup) ?: "");
}

const struct rpc_cgroup_row **cgroups_sorted(union span span, size_t index)
{
        size_t n_rows = field_length(span.interval, cgroups);
        const struct rpc_cgroup_row **rows = allocated(calloc(n_rows + 1, sizeof(void *)));

        FIELD_FOREACH(row, span.interval, cgroups)
                rows[row_index] = row;
        qsort_r(rows, n_rows, sizeof(void *), row_compare, &index);
        return rows;
}

static bool row_has_run(const struct rpc_cgroup_row *row)
{
        FIELD_FOREACH(event, row, events)
                if (field_number(event, count) > 0 || field_number(event, enabled_ns) > 0 ||
                    field_is(event, quality, "partial"))
                        return true;
        return false;
}

static void add_row(struct table *table, const char *time, const char *name, union span row)
{
        table_row(table);
        /* The row of the interval's totals has given the column its title. */
        if (time)
                table_right(table, NULL, time);
        table_left(table, "CGROUP", name);
        grid_add_cells(table, row, ALL_CPUS);
}

void cgroups_add_rows(struct table *table, union span span, const char *time)
{
        CLEANUP(free) const struct rpc_cgroup_row **rows = cgroups_sorted(span, 0);

        for (size_t i = 0; rows[i]; i++)
                if (row_has_run(rows[i]))
                        add_row(table, time, field_text(rows[i], cgroup), rows[i]);
        if (field(span.interval, other_cgroups))
                add_row(table, time, "(other)", field(span.interval, other_cgroups));
}

void cgroups_print(FILE *out, union span span)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 1 };
        uint64_t n_left_out = field_number(field(span.interval, other_cgroups), left_out);
        size_t n_idle = 0;

        if (!field(span.interval, cgroups))
                return;

        cgroups_add_rows(&table, span, NULL);
        table_print_section(&table, out);

        FIELD_FOREACH(row, span.interval, cgroups)
                n_idle += !row_has_run(row);
        if (n_idle > 0)
                fprintf(out, "%zu more did not run.\n", n_idle);
        if (n_left_out > 0)
                fprintf(out,
                        "At least %" PRIu64
                        " had no row, for want of --max-cgroups or of descriptors.\n",
                        n_left_out);
        else if (field_length(span.interval, cgroups) == 0 && !field(span.interval, time_ns))
                fputs("No cgroup matched.\n", out);
}
