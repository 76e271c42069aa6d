/* A side that is a time range of one run, written ID@FROM..TO. */
#pragma once

#include "client/pmuctl/base/range.h"
#include "client/pmuctl/diff/comparison.h"

/* Gives the ID, which the caller frees. Sets the range only if the text ends in one. */
char *span_split(const char *text, struct range_options *range);

/*
 * Makes the run's counts and marks those of the range, to the nearest edges of intervals. Samples
 * need no rounding, so the side gets the range as it was asked for.
 */
int span_narrow(struct cli *cli, const struct range_options *range, struct rpc_session_detail *run,
                struct diff_side *description, struct error *err);
