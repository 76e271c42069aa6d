/* Turns the totals that a timebase's samples carry into deltas. */
#pragma once

#include "daemon/plan/group_attrs.h"
#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/ring/rings.h"

/* Starts zeroed. */
struct followers {
        void *threads;
        size_t n_groups;
};

void followers_clear(struct followers *followers);

/*
 * Gives each event's delta since the last sample of the same counters, and
 * returns the number of events. What it has no memory for stays in the events' remainders.
 */
size_t followers_advance(struct followers *followers, const struct stream *stream, pid_t tid,
                         const struct ring_sample *sample, struct sample_count *ret);
/* The thread has exited, or its tid is now another's. */
void followers_forget(struct followers *followers, pid_t tid);
