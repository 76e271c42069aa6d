#include "client/pmuctl/render/render.h"

#include "proto/cpuset.h"

enum {
        /* Room for the counts to come, so that live rows seldom shift. */
        MIN_COUNT_WIDTH = 11,
};

static void add_row(struct table *table, const struct rpc_interval *interval, const char *title,
                    const char *time, int cpu)
{
        bool has_cgroups = field(interval, cgroups);

        table_row(table);
        table_right(table, title, time);
        (has_cgroups ? table_left
                     : table_right)(table, has_cgroups ? "CGROUP" : "CPU",
                                    cpu == ALL_CPUS ? NULL : span_row_name(interval, cpu).text);
        grid_add_cells(table, interval, cpu);
        for (size_t i = 2; i < table->n_columns; i += 2)
                table->columns[i].width = MAX(table->columns[i].width, MIN_COUNT_WIDTH);
}

void intervals_add(struct table *table, const struct rpc_interval *interval, bool per_cpu,
                   const char *started_at)
{
        uint64_t time_ns = field_number(interval, time_ns);
        struct figure time = started_at ? format_time_in_run(started_at, time_ns)
                                        : figure("%.3f", (double)time_ns / NS_PER_S);
        const char *title = started_at ? "UNTIL" : "TIME (s)";
        struct cpuset cpus = { 0 };

        if (per_cpu)
                span_cpus(interval, &cpus);

        if (cpuset_count(&cpus) == 0)
                add_row(table, interval, title, time.text, ALL_CPUS);
        CPUSET_FOREACH(cpu, &cpus)
                add_row(table, interval, title, time.text, cpu);
        cgroups_add_rows(table, interval, time.text);
}
