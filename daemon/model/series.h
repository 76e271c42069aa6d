/* Consecutive intervals of one run. Times count from the run's start. */
#pragma once

#include "daemon/model/count.h"

/* The interval in which an event had its highest count per second, or a metric its value. */
struct peak {
        /* NaN if no interval has one. */
        double value;
        uint64_t from_ns;
        uint64_t end_ns;
};

struct series {
        /* The size of one interval's grid: the result's events times its rows. */
        size_t n_cells;
        size_t n_intervals;
        size_t capacity;
        /* Where the first interval begins. Each other begins where the one before it ends. */
        uint64_t from_ns;
        uint64_t *end_ns;
        struct count *cells;
};

/* NULL without memory. */
struct series *series_new(size_t n_cells, uint64_t from_ns);
void series_free(struct series *series);
DEFINE_CLEANUP(struct series, series_free)

/* Adds an interval and returns its grid, for the caller to fill. NULL without memory. */
struct count *series_append(struct series *series, uint64_t end_ns);

static inline struct count *series_grid(const struct series *series, size_t interval)
{
        return series->cells + interval * series->n_cells;
}

static inline uint64_t series_begin_ns(const struct series *series, size_t interval)
{
        return interval > 0 ? series->end_ns[interval - 1] : series->from_ns;
}
