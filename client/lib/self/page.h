/*
 * Reads a counter through the page that the kernel maps for it, on the thread that it counts.
 *
 * The kernel rewrites the page only while it has interrupted that thread, so the sequence lock
 * needs no barrier but the compiler's. The instructions are parameters for the sake of tests.
 */
#pragma once

#include <linux/perf_event.h>

#include "client/lib/self/cpu.h"

typedef const struct perf_event_mmap_page counter_page;

#define page_barrier() __asm__ volatile("" : : : "memory")

struct page_reading {
        uint64_t raw;
        /* They are as old as the page unless `timed`, but their difference is always right. */
        uint64_t enabled_ns;
        uint64_t running_ns;
        bool timed;
};

/* Those of a word that its counter lacks. They never change. */
ALWAYS_INLINE uint64_t page_spare_bits(counter_page *page)
{
        return -page->pmc_width & 63;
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

/* page_read(), for a caller that has kept page_spare_bits(). */
ALWAYS_INLINE bool page_read_with(counter_page *page, uint64_t spare_bits,
                                  uint64_t (*counter)(uint32_t), uint64_t (*clock)(void),
                                  struct page_reading *ret)
{
        uint32_t sequence;

        do {
                page_barrier();
                sequence = page->lock;
                page_barrier();

                uint32_t index = page->index;
                if (!CPU_READS_COUNTERS || unlikely(index == 0))
                        return false;

                ret->timed = clock && page->cap_user_time;
                uint64_t age_ns = ret->timed ? page_age_ns(page, clock()) : 0;
                ret->enabled_ns = page->time_enabled + age_ns;
                ret->running_ns = page->time_running + age_ns;
                ret->raw = (uint64_t)page->offset +
                           (uint64_t)((int64_t)(counter(index - 1) << spare_bits) >> spare_bits);

                page_barrier();
        } while (unlikely(page->lock != sequence));

        /*
         * If the daemon reads a running counter just before it is mapped, the kernel takes the
         * offset from a value that it has not sign-extended, until the next context switch.
         */
        return likely((int64_t)ret->raw >= 0);
}

/* For a page with cap_user_rdpmc. False while its event is on no counter. clock may be NULL. */
ALWAYS_INLINE bool page_read(counter_page *page, uint64_t (*counter)(uint32_t),
                             uint64_t (*clock)(void), struct page_reading *ret)
{
        return page_read_with(page, page_spare_bits(page), counter, clock, ret);
}
