#include "client/pmuctl/render/intervals.h"

#include "client/pmuctl/render/cgroups.h"
#include "proto/cpuset.h"

enum {
        /* Room for the counts to come, so that live rows seldom shift. */
        MIN_COUNT_WIDTH = 11,
};

static void add_columns(struct table *table, const struct rpc_interval *interval, bool on_clock)
{
        table_column(table, on_clock ? "UNTIL" : "TIME (s)", ALIGN_RIGHT);
        if (field(interval, cgroups))
                table_column(table, "CGROUP", ALIGN_LEFT);
        else
                table_column(table, "CPU", ALIGN_RIGHT);

        size_t first = table->n_columns;
        grid_add_columns(table, interval, true);
        for (size_t i = first; i < table->n_columns; i++)
                if (table->columns[i].alignment == ALIGN_RIGHT)
                        table->columns[i].width = MIN_COUNT_WIDTH;
}

static void add_row(struct table *table, const struct rpc_interval *interval, const char *time,
                    int cpu)
{
        table_cell(table, time);
        table_cell(table, cpu == ALL_CPUS ? NULL : span_row_name(interval, cpu).text);
        grid_add_cells(table, interval, cpu, true);
}

void intervals_add(struct table *table, const struct rpc_interval *interval, bool per_cpu,
                   const char *started_at)
{
        uint64_t time_ns = field_number(interval, time_ns);
        struct figure time = started_at ? format_time_in_run(started_at, time_ns)
                                        : figure("%.3f", (double)time_ns / NS_PER_S);
        struct cpuset cpus = { 0 };

        if (table->n_columns == 0)
                add_columns(table, interval, started_at);
        if (per_cpu)
                span_cpus(interval, &cpus);

        if (cpuset_count(&cpus) == 0)
                add_row(table, interval, time.text, ALL_CPUS);
        CPUSET_FOREACH(cpu, &cpus)
                add_row(table, interval, time.text, cpu);
        cgroups_add_rows(table, interval, time.text);
}
