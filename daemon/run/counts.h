/*
 * What a run has counted so far: its result, intervals, phases and gaps. It reads no counter, but
 * is given the readings, wherever they come from.
 */
#pragma once

#include "daemon/count/counters.h"
#include "daemon/model/series.h"
#include "daemon/run/accumulator.h"

/* Starts zeroed. */
struct counts {
        struct result *result;
        struct accumulator accumulator;
        /* Those that the store does not have yet. */
        struct series *intervals;
        /* On the monotonic clock. The other times count from here. */
        uint64_t start_ns;
        uint64_t interval_from_ns;
        uint64_t phase_from_ns;
        size_t n_marks;
        /* Its start is still ahead, and its counters are off. */
        bool is_delayed;
        bool paused;
        bool has_paused;
        /* Some of the target is not counted, from complete_ns to the end of the run. */
        bool incomplete;
        enum gap_cause incomplete_cause;
        uint64_t complete_ns;
};

/* Makes a result with the events and rows of these counters. */
int counts_init(struct counts *counts, const struct counters *counters);
void counts_clear(struct counts *counts);

/* Adds the span up to until_ns, on the monotonic clock, which is when the readings were taken. */
void counts_add(struct counts *counts, const struct counters *counters, uint64_t until_ns,
                bool last);
/* The first cause stands. */
void counts_set_incomplete(struct counts *counts, enum gap_cause cause, uint64_t from_ns);
/* Ends the current interval, and gives its grid. NULL if it is empty. */
const struct count *counts_cut_interval(struct counts *counts);
/* Fills in each event's reason and the children's part, which only a reader needs. */
void counts_report(struct counts *counts, const struct counters *counters);

static inline bool counts_missed_exec(const struct counts *counts)
{
        return counts->incomplete && counts->incomplete_cause == GAP_PRIVILEGED_EXEC;
}
