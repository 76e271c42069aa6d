/* A profile's rows, which heaps.c fills and profile.c reads. */
#pragma once

#include "daemon/sampling/profile/profile.h"

enum {
        /* The first row. As a caller it means none, since it never has rows below it. */
        ROW_OTHER = 0,
};

struct process_key {
        int64_t pid;
        char name[TASK_NAME_BYTES];
};

/* By stack the rows form a tree, whose roots are processes. Otherwise none has a caller. */
struct row {
        uint32_t caller;
        /* A number in processes or in spots. */
        int32_t item;
        struct weight self;
        struct weight total;
        /* How often it is in the stack at hand, so that recursion counts once. */
        uint32_t n_open;
        /* By stack, the first row that was added below it, or 0. */
        uint32_t first_callee;
};

struct sums {
        struct profile_query query;
        struct names *names;
        struct profile_totals totals;
        struct table spots;
        struct table processes;
        struct row *rows;
        size_t n_rows;
};

static inline void weight_add(struct weight *sum, struct weight more)
{
        sum->samples += more.samples;
        sum->period = add_saturating(sum->period, more.period);
}

static inline struct row *sums_row(const struct sums *sums, uint32_t row)
{
        return &sums->rows[row];
}

static inline bool sums_have_processes(const struct sums *sums)
{
        return sums->query.by == PROFILE_BY_PROCESS || sums->query.by == PROFILE_BY_STACK;
}
