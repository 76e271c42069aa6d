/* Counters as bytes, so that another daemon that is given their descriptors can go on with them. */
#pragma once

#include "daemon/pmu/counters.h"

void reading_save(const struct reading *reading, struct buffer *out);
void reading_restore(struct reading *reading, struct cursor *in);

/* Not for counters with rows for threads. */
void counters_save(struct counters *counters, struct buffer *out);

/*
 * Fills new counters of the same plan. The descriptors may come in any order, and each that is
 * taken becomes -1. -ESTALE if the plan differs or one is missing. Blocks.
 */
int counters_restore(struct counters *counters, struct cursor *in, int *fds, size_t n_fds);
