/*
 * Reads a counter through the page that the kernel maps for it, on the thread that it counts.
 *
 * The kernel rewrites the page only while it has interrupted that thread, so the sequence lock
 * needs no barrier but the compiler's. The instructions are parameters for the sake of tests.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdatomic.h>

#include "client/lib/self/cpu.h"

typedef const volatile struct perf_event_mmap_page counter_page;

struct page_reading {
        uint64_t raw;
        /* They are as old as the page unless `timed`, but their difference is always right. */
        uint64_t enabled_ns;
        uint64_t running_ns;
        bool timed;
};

ALWAYS_INLINE uint64_t page_count(int64_t offset, uint64_t counter, unsigned width)
{
        unsigned spare = -width & 63;
        uint64_t count = (uint64_t)offset + (uint64_t)((int64_t)(counter << spare) >> spare);

        /*
         * If the daemon reads a running counter just before it is mapped, the kernel takes the
         * first offset from a value that it has not sign-extended.
         */
        return unlikely((int64_t)count < 0) ? count + (UINT64_MAX >> spare) + 1 : count;
}

ALWAYS_INLINE uint64_t page_age_ns(counter_page *page, uint64_t cycles)
{
        unsigned shift = page->time_shift;
        uint64_t multiplier = page->time_mult;

        if (page->cap_user_time_short)
                cycles = page->time_cycles + ((cycles - page->time_cycles) & page->time_mask);

        uint64_t low = cycles & ((UINT64_C(1) << shift) - 1);
        return page->time_offset + (cycles >> shift) * multiplier + (low * multiplier >> shift);
}

/* False while the event is not on a counter that the thread may read. clock may be NULL. */
ALWAYS_INLINE bool page_read(counter_page *page, uint64_t (*counter)(uint32_t),
                             uint64_t (*clock)(void), struct page_reading *ret)
{
        uint32_t sequence;

        do {
                sequence = page->lock;
                atomic_signal_fence(memory_order_seq_cst);

                uint32_t index = page->index;
                if (!CPU_READS_COUNTERS || unlikely(index == 0 || !page->cap_user_rdpmc))
                        return false;

                ret->timed = clock && page->cap_user_time;
                uint64_t age_ns = ret->timed ? page_age_ns(page, clock()) : 0;
                ret->enabled_ns = page->time_enabled + age_ns;
                ret->running_ns = page->time_running + age_ns;
                ret->raw = page_count(page->offset, counter(index - 1), page->pmc_width);

                atomic_signal_fence(memory_order_seq_cst);
        } while (unlikely(page->lock != sequence));
        return true;
}
