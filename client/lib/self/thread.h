/* One thread's view of its counters. Reads change nothing here, so they are safe anywhere. */
#pragma once

#include "client/lib/self/counters.h"

/* All that pmud_read_raw() needs of an event that has nothing special about it. */
struct shortcut {
        /* 0 for any other event. */
        uintptr_t owner;
        counter_page *page;
        uint64_t base_raw;
        uint64_t base_idle_ns;
        uint64_t spare_bits;
} __attribute__((aligned(64)));

struct pmud_thread {
        uintptr_t owner;
        /* The session's. */
        const bool *unforked;
        /* By event, in memory that fork() wipes. */
        struct shortcut *shortcuts;
        struct counters counters;
        /* By event: the totals from which reads count, and those at pmud_thread_stop(). */
        struct pmud_count *base;
        struct pmud_count *stopped_at;
        bool stopped;
        /* The leader, if pmud_read() needs no more than one read of it. Else -1. */
        int one_read_fd;

        struct pmud_self *self;
        pid_t tid;
        /* NULL until it has a region. */
        struct region_list *region_list;
        size_t n_open_regions;
        /* Room for a region's last snapshot, and for its totals at both ends. */
        uint64_t *snapshot;
        struct pmud_count *began;
        struct pmud_count *ended;
        uint64_t n_slices;
        uint64_t slice_end_ns;
};

/* Whether the caller is the thread that is counted. */
ALWAYS_INLINE bool thread_is_own(const struct pmud_thread *thread)
{
        return thread->owner == cpu_thread() && *thread->unforked;
}

/* Fails unless it is the caller's. */
int thread_check(const struct pmud_thread *thread, struct pmud_error **error);
/* On that thread, without flushing. */
void thread_free(struct pmud_thread *thread);
void thread_on_exit(void *thread);
