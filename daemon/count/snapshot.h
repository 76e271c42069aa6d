/* Counters as bytes, so that another daemon that is given their descriptors can go on with them. */
#pragma once

#include "daemon/count/counters.h"

void reading_save(const struct reading *reading, struct buffer *out);
void reading_restore(struct reading *reading, struct cursor *in);

/*
 * Counters that are off look like a target that does nothing. So each switch is stamped on a
 * descriptor beforehand, where the next daemon can see if a snapshot has missed it.
 */
void counters_stamp(struct counters *counters);

/* Not for counters with rows for threads. */
void counters_save(struct counters *counters, struct buffer *out);

/*
 * Fills new counters of the same plan. The descriptors may come in any order, and each that is
 * taken becomes -1. -ESTALE if the plan differs, one is missing, or they have been stamped since.
 * Blocks.
 */
int counters_restore(struct counters *counters, struct cursor *in, int *fds, size_t n_fds);
