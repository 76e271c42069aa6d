/* Counts as perf stat lists them: each event on each CPU, group or thread, as a mean over runs. */
#pragma once

#include "client/pmuctl/measure/spread.h"
#include "client/pmuctl/render/counts.h"

/* An event's or a metric's value in one part. */
struct perf_cell {
        /* NULL if the event has no place in this part. */
        union count last;
        /* Before the scale. Runs in which it is unknown are left out. */
        struct spread value;
        /* A double cannot hold every count. */
        long double sum;
        double running_ns;
        double enabled_ns;
};

struct perf_table {
        /* The last run, or the interval. */
        const struct rpc_interval *span;
        size_t n_runs;
        size_t n_events;
        size_t n_metrics;
        struct spread elapsed_ns;
        /* The entries of `cpus` or `threads` that name the parts. One NULL for the whole. */
        union count *parts;
        size_t n_parts;
        /* By event and then metric, and within those by part. */
        struct perf_cell *cells;
};

enum perf_parts {
        PARTS_NONE,
        PARTS_CPUS,
        PARTS_THREADS,
};

/* spans are results of one session, or one interval, and must outlive the table. */
void perf_table_init(struct perf_table *table, JSON_ARRAY(struct rpc_interval) spans,
                     enum perf_parts kind);
void perf_table_clear(struct perf_table *table);
DEFINE_CLEAR(struct perf_table, perf_table_clear)

static inline struct perf_cell *perf_table_cell(const struct perf_table *table, size_t entry,
                                                size_t part)
{
        return &table->cells[entry * table->n_parts + part];
}

/* As perf has it, an event whose task never ran is not counted, rather than 0. */
static inline bool perf_cell_is_counted(const struct perf_cell *cell)
{
        return cell->value.n > 0 && (cell->running_ns > 0 || cell->sum > 0);
}

/* The standard error of the mean, as a percentage of it. */
double perf_noise_percent(const struct spread *spread);

/* ratio.c: what perf stat writes after the '#': a rate, or an event's ratio to another. */

struct perf_ratio {
        /* NULL if there is none. */
        const char *unit;
        double value;
        int decimals;
        /* In the text, what stands between the value and the unit. */
        const char *sign;
};

/* Whether it is task-clock or cpu-clock, which perf shows in milliseconds. */
bool perf_is_clock(const struct rpc_event_count *event);
/* For a cell that is counted. */
struct perf_ratio perf_ratio_of(const struct perf_table *table, size_t index, size_t part);
