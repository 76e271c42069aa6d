/* Values over time, in one line of text. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/render/counts.h"

enum {
        SPARKLINE_WIDTH = 40,
};

/* A character for each value, from 0 up to the highest. NAN is a space. The caller frees it. */
char *sparkline(const double *values, size_t n_values, bool utf8);

/*
 * After an empty line, each event's rate over a page of session.series with `peaks` and several
 * intervals. `totals` are those shown beside it. With the run's started_at, which may be NULL, the
 * axis is on the clock.
 */
void sparklines_print(FILE *out, const struct rpc_session_series *series, union span totals,
                      const char *started_at);
