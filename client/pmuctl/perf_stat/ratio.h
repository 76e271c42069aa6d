/* What perf stat writes after the '#': a rate, or an event's ratio to another. */
#pragma once

#include "client/pmuctl/perf_stat/table.h"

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
