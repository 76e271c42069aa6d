/* The reading end of a perf ring. One thread uses it at a time. */
#pragma once

#include "daemon/machine/kernel.h"

enum {
        /* A record's size is a 16-bit field. */
        RING_MAX_RECORD_WORDS = 65536 / sizeof(uint64_t),
};

struct ring {
        struct perf_event_mmap_page *control;
        const uint64_t *words;
        /* A power of two. */
        size_t size;
        /* What has been seen of the kernel's writing, and how far it has been read. */
        uint64_t head;
        uint64_t tail;
        /* The tail that the kernel has been told. */
        uint64_t released;
        /* It has been so full that a record may have been refused. The reader clears this. */
        bool was_full;
};

/*
 * The rings that counting uses get half of the locked memory, so that they never keep a recording
 * from starting. What is reserved must be given back even if this fails.
 */
bool ring_reserve(size_t *ret_bytes, size_t n_rings, size_t size, size_t n_cpus);
void ring_unreserve(size_t bytes);

/* size is a power of two, and at least a page. -EPERM: it would lock too much memory. */
int ring_map(struct ring *ring, struct kernel *kernel, int fd, size_t size);
/* Takes a ring that was never mapped. */
void ring_unmap(struct ring *ring, struct kernel *kernel);

/* Takes in what the kernel has written, and gives the number of bytes to read. */
size_t ring_refresh(struct ring *ring);
/* Lets the kernel overwrite what has been taken. */
void ring_release(struct ring *ring);

/*
 * The time of the next record, or false if there is none. A loss has the time 0, since it began
 * long before the kernel could tell of it. A ring that makes no sense is emptied.
 */
bool ring_peek(struct ring *ring, uint64_t *ret_time_ns);

/* Of the next record. Records are whole words, so no word wraps. */
static inline const uint64_t *ring_word(const struct ring *ring, size_t index)
{
        return &ring->words[(ring->tail / sizeof(uint64_t) + index) &
                            (ring->size / sizeof(uint64_t) - 1)];
}

/*
 * Gives the record that ring_peek() found, valid until ring_release(). One that wraps is put
 * together in scratch.
 */
const struct perf_event_header *ring_take(struct ring *ring,
                                          uint64_t scratch[static RING_MAX_RECORD_WORDS]);
