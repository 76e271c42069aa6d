#pragma once

#include "client/pmuctl/diff/quantities.h"
#include "client/pmuctl/diff/stacks.h"

enum {
        MAX_COMPARED_RUNS = 1000,
};

/* Where the runs of both sides go. */
struct loading {
        struct cli *cli;
        struct quantities *quantities;
        /* Profiles go by its `by` and `children`. */
        struct comparison *comparison;
        /* May be NULL. */
        struct stacks *stacks;
};

/*
 * Reads the one run or the range that the text names, or else the session's newest runs, and
 * describes them as that side of the comparison.
 */
int side_load(const struct loading *loading, enum side side, const char *text, struct error *err);

/* Its two halves, for one run. */
void side_add_run(struct diff_side *description, const struct rpc_session_detail *run);
int run_observe(const struct loading *loading, enum side side, const struct rpc_session_detail *run,
                struct error *err);

/* span.c: a side that is a time range of one run, written ID@FROM..TO. */

/* Gives the ID, which the caller frees. Sets the range only if the text ends in one. */
char *span_split(const char *text, struct range_options *range);

/*
 * Makes the run's counts and marks those of the range, to the nearest edges of intervals. Samples
 * need no rounding, so the side gets the range as it was asked for.
 */
int span_narrow(struct cli *cli, const struct range_options *range, struct rpc_session_detail *run,
                struct diff_side *description, struct error *err);
