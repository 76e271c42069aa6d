/* perf_event_open() on the daemon's behalf. */
#pragma once

#include "daemon/priv/request.h"

/* The type number of a PMU, or -1. */
int64_t event_source_type(const char *name);

/* Lets through only what counts, or takes addresses and stacks: nothing that disturbs a target. */
int perf_request_check(const struct priv_call *call, const int64_t *refused_types,
                       size_t n_refused_types);
int perf_request_open(const struct priv_call *call);
/* Newer kernels ask the same rights for this as for opening a tracepoint. */
int perf_event_set_filter(int fd, const char *filter);
