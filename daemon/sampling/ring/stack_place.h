/*
 * Samples that carry registers and a copy of the stack. Those are a process's secrets, and so is
 * what the kernel took for return addresses in code without frame pointers. The daemon steps over
 * all of that but the stack pointer, and has the kernel copy it to the unwinder.
 */
#pragma once

#include <sys/uio.h>

#include "daemon/sampling/ring/record.h"
#include "daemon/sampling/ring/ring.h"

/* The record there is a sample of this event. False if it is not laid out as attr says. */
bool stack_place_find(struct stack_place *ret, const struct ring *ring, uint64_t position,
                      const struct perf_event_attr *attr);

/* As ring_take(), but gives the sample as it would be without its secrets. NULL if it is amiss. */
const struct perf_event_header *stack_place_take(struct stack_place *ret, struct ring *ring,
                                                 const struct perf_event_attr *attr,
                                                 uint64_t scratch[static RING_MAX_RECORD_WORDS]);

/*
 * From the kernel's chain to the end of what the copy holds, or of that many of its bytes. The
 * second part is what wraps. Says whether it has left any out.
 */
bool stack_place_secrets(struct iovec ret[static 2], const struct ring *ring,
                         const struct stack_place *place, uint64_t max_copy_bytes);

/* A word of the record at this position. */
static inline uint64_t ring_word_at(const struct ring *ring, uint64_t position, uint64_t index)
{
        return ring->words[(position / sizeof(uint64_t) + index) &
                           (ring->size / sizeof(uint64_t) - 1)];
}

static inline struct perf_event_header ring_header_at(const struct ring *ring, uint64_t position)
{
        uint64_t word = ring_word_at(ring, position, 0);
        struct perf_event_header header;

        memcpy(&header, &word, sizeof(header));
        return header;
}
