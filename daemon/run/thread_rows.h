/* The result's row for each thread of a per_thread target. Each has a group set of its own. */
#pragma once

#include "daemon/run/target.h"

struct thread_rows {
        /* All three are borrowed. */
        struct counts *counts;
        const struct run_target *target;
        const struct counters *counters;
        /* When the threads' names were last read. */
        uint64_t named_ns;
};

/* Adds those that the counters have from the start. */
int thread_rows_begin(struct thread_rows *rows);
/* A late one has missed the thread's first moments. */
int thread_rows_add(struct thread_rows *rows, struct group_set *group_set, bool late);

/* These bring a row, or all, up to the readings. With rename, the name is read again too. */
void thread_rows_update_one(struct thread_rows *rows, const struct group_set *group_set,
                            bool rename);
void thread_rows_update(struct thread_rows *rows, bool rename);
