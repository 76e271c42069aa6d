/* The reading end of a perf ring. One thread uses it at a time. */
#pragma once

#include <linux/perf_event.h>

#include "proto/util.h"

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
};

/* size is a power of two, and at least a page. -EPERM: it would lock too much memory. */
int ring_map(struct ring *ring, int fd, size_t size);
/* Takes a ring that was never mapped. */
void ring_unmap(struct ring *ring);

/* Takes in what the kernel has written, and gives the number of bytes to read. */
size_t ring_refresh(struct ring *ring);
/* Lets the kernel overwrite what has been taken. */
void ring_release(struct ring *ring);

/* The time of the next record, or false if there is none. A ring that makes no sense is emptied. */
bool ring_peek(struct ring *ring, uint64_t *ret_time_ns);

/*
 * Gives the record that ring_peek() found, valid until ring_release(). One that wraps is put
 * together in scratch.
 */
const struct perf_event_header *ring_take(struct ring *ring,
                                          uint64_t scratch[static RING_MAX_RECORD_WORDS]);
