#include "daemon/sampling/ring/ring.h"

#include <stdatomic.h>
#include <sys/resource.h>

#include "daemon/sampling/ring/record.h"

enum {
        WORD = sizeof(uint64_t),
        CACHE_LINE = 64,
        PREFETCH_BYTES = 1024,
        /* What may be locked for each CPU whatever the limit: the usual perf_event_mlock_kb. */
        ALLOWANCE_BYTES = 512 << 10,
};

/* Of all runs, since the limit is the process's. */
static atomic_size_t reserved_bytes;

bool ring_reserve(size_t *ret_bytes, size_t n_rings, size_t size, size_t n_cpus)
{
        struct rlimit limit = { 0 };
        size_t page = (size_t)getpagesize();

        getrlimit(RLIMIT_MEMLOCK, &limit);
        *ret_bytes = n_rings * (MAX(size, page) + page);

        size_t others = atomic_fetch_add(&reserved_bytes, *ret_bytes);
        return others + *ret_bytes <= MAX(limit.rlim_cur, n_cpus * ALLOWANCE_BYTES) / 2;
}

void ring_unreserve(size_t bytes)
{
        atomic_fetch_sub(&reserved_bytes, bytes);
}

int ring_map(struct ring *ring, struct kernel *kernel, int fd, size_t size)
{
        struct perf_event_mmap_page *control;

        int r = kernel->ring_map(kernel, fd, size, &control);
        if (r == 0)
                *ring = (struct ring){ control, (uint64_t *)control + getpagesize() / WORD, size };
        return r;
}

void ring_unmap(struct ring *ring, struct kernel *kernel)
{
        if (ring->control)
                kernel->ring_unmap(kernel, ring->control, ring->size);
        *ring = (struct ring){ 0 };
}

static uint64_t ring_load_head(struct ring *ring)
{
        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

        ring->was_full |= head - ring->released + RING_MAPPING_BYTES > ring->size;
        return head;
}

size_t ring_refresh(struct ring *ring)
{
        ring->head = ring_load_head(ring);
        if (ring->head - ring->tail > ring->size)
                ring->tail = ring->head;
        return ring->head - ring->tail;
}

void ring_release(struct ring *ring)
{
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
        /* It may have filled up while it was being read. */
        ring_load_head(ring);
        ring->released = ring->tail;
}

bool ring_peek(struct ring *ring, uint64_t *ret_time_ns)
{
        if (ring->head == ring->tail)
                return false;

        const struct perf_event_header *header = (const void *)ring_word(ring, 0);
        size_t n_words = header->size / WORD;

        if (n_words == 0 || header->size % WORD != 0 || header->size > ring->head - ring->tail) {
                ring->tail = ring->head;
                return false;
        }

        if (header->type == PERF_RECORD_SAMPLE)
                *ret_time_ns = n_words > RING_SAMPLE_TIME_WORD
                                       ? *ring_word(ring, RING_SAMPLE_TIME_WORD)
                                       : 0;
        else
                *ret_time_ns = n_words > RING_TRAILER_WORDS && header->type != PERF_RECORD_LOST
                                       ? *ring_word(ring, n_words - RING_TRAILER_WORDS + 1)
                                       : 0;
        return true;
}

const struct perf_event_header *ring_take(struct ring *ring,
                                          uint64_t scratch[static RING_MAX_RECORD_WORDS])
{
        const struct perf_event_header *header = (const void *)ring_word(ring, 0);
        size_t size = header->size;
        size_t to_end = ring->size - (ring->tail & (ring->size - 1));

        /* Another CPU wrote the records, long ago. */
        for (size_t at = 0; at < MIN(size, PREFETCH_BYTES); at += CACHE_LINE)
                __builtin_prefetch(ring_word(ring, (PREFETCH_BYTES + at) / WORD));

        ring->tail += size;
        if (size <= to_end)
                return header;

        memcpy(scratch, header, to_end);
        memcpy(scratch + to_end / WORD, ring->words, size - to_end);
        return (const void *)scratch;
}
