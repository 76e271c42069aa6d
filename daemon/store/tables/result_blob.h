/* A result as one value, which is far cheaper than its rows to replace every second. */
#pragma once

#include "daemon/model/result.h"
#include "proto/buffer.h"

/* Appends to out. */
int result_encode(const struct result *result, struct buffer *out);
/* -EBADMSG if the bytes are damaged. */
int result_decode(struct result **ret, struct cursor bytes);

/* Rows for cgroups are kept apart from the rest. */
void cgroup_interval_encode(const struct cgroup_interval *interval, size_t n_events,
                            struct buffer *out);
/* Takes the next one from the bytes. The caller clears its rows, even on failure. */
int cgroup_interval_decode(struct cgroup_interval *ret, size_t n_events, struct cursor *bytes);
