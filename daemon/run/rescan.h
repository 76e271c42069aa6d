/* Follows a target as it changes: CPUs that come back, and threads that come and go. */
#pragma once

#include "daemon/run/counter_set.h"
#include "daemon/run/thread_rows.h"

/* When the next rescan is urgent, or NEVER. */
uint64_t rescan_next_ns(const struct target *target, const struct counters *counters,
                        uint64_t now_ns);

/*
 * Opens what is missing in the set's worker, and then brings the counters and the rows up to date.
 * False if there is nothing to look for: done will then not run. replaced_kept says that the fd
 * store has been given other descriptors.
 */
bool rescan_start(struct counter_set *set, struct thread_rows *rows,
                  void (*done)(void *context, bool replaced_kept), void *context);
