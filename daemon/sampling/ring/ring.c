#include "daemon/sampling/ring/ring.h"

#include <sys/mman.h>

#include "daemon/sampling/ring/record.h"

enum {
        WORD = sizeof(uint64_t),
        CACHE_LINE = 64,
        PREFETCH_BYTES = 1024,
};

int ring_map(struct ring *ring, int fd, size_t size)
{
        size_t page = (size_t)getpagesize();

        /* Writable, so that the kernel heeds our tail and never overwrites unread records. */
        char *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory == MAP_FAILED)
                return -errno;

        *ring = (struct ring){
                .control = (struct perf_event_mmap_page *)memory,
                .words = (const uint64_t *)(memory + page),
                .size = size,
        };
        return 0;
}

void ring_unmap(struct ring *ring)
{
        if (ring->control)
                munmap(ring->control, (size_t)getpagesize() + ring->size);
        *ring = (struct ring){ 0 };
}

size_t ring_refresh(struct ring *ring)
{
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        if (ring->head - ring->tail > ring->size)
                ring->tail = ring->head;
        return ring->head - ring->tail;
}

void ring_release(struct ring *ring)
{
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* Records are whole words, so no word wraps. */
static const uint64_t *ring_word(const struct ring *ring, size_t index)
{
        return &ring->words[((ring->tail + index * WORD) & (ring->size - 1)) / WORD];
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
                *ret_time_ns = n_words > RING_TRAILER_WORDS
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
