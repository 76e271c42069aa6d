/* What each cgroup has counted over some span of a run. A row includes the cgroups below it. */
#pragma once

#include "daemon/model/count.h"

struct cgroup_row {
        /* Below the v2 mount. A cgroup that is made again goes on in the same row. */
        char *path;
        /* How many of its ancestors have rows. */
        unsigned level;
        /* By event, over all CPUs. */
        struct count *counts;
        /* When its cgroup was last counted, from the run's start. Only totals have it. */
        uint64_t seen_ns;
};

/* Starts zeroed. They are in the order of their paths. */
struct cgroup_rows {
        struct cgroup_row *rows;
        size_t n_rows;
        /* At least so many cgroups lack a row, or have lost theirs, because of a limit. */
        uint64_t n_left_out;
        /* Otherwise the run has no such rows, or they are not known for this span. */
        bool is_known;
};

struct cgroup_interval {
        uint64_t from_ns;
        uint64_t end_ns;
        /* Those that did not run are left out. */
        struct cgroup_rows rows;
};

void cgroup_rows_clear(struct cgroup_rows *rows);
DEFINE_CLEAR(struct cgroup_rows, cgroup_rows_clear)
void cgroup_intervals_free(struct cgroup_interval *intervals, size_t n_intervals);

/* Adds a later span to the row of that path, which it makes if need be. */
int cgroup_rows_extend(struct cgroup_rows *sum, const struct cgroup_row *later, size_t n_events);
/* The same for each row. Onto zeroed rows, that is a copy. */
int cgroup_rows_extend_all(struct cgroup_rows *sum, const struct cgroup_rows *later,
                           size_t n_events);
/* Drops those that were seen longest ago, until there are no more than that. */
void cgroup_rows_limit(struct cgroup_rows *rows, size_t max_rows);
void cgroup_rows_set_partial(struct cgroup_rows *rows, size_t n_events);
