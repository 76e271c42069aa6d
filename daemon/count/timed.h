/*
 * Readings that the kernel takes: a read_timer in each group of some counters on CPUs.
 *
 * No count depends on them. A deadline for which some group has no record is read plainly if there
 * is still time, and is otherwise left out, which makes one interval longer.
 */
#pragma once

#include "daemon/count/counters.h"

/* Has the timers follow these deadlines, unless they are in use for others. Says whether they do.
 */
bool timed_join(struct counters *counters, uint64_t origin_ns, uint64_t period_ns);
void timed_leave(struct counters *counters);

/* Starts the timers that are due, if a deadline has only just passed. */
void timed_start(struct counters *counters, uint64_t now_ns);

/* Brings the readings up to the next deadline that can be had, unless that is after until_ns. */
bool timed_replay(struct counters *counters, uint64_t until_ns);

/* Gives the timers up for a while if they have fallen out of step, and says so. */
bool timed_check(struct counters *counters, uint64_t now_ns);

struct timed_outlook {
        /* The last deadline for which every group has a timer, or 0. */
        uint64_t covered_ns;
        /* When the next timer should be started. */
        uint64_t renewal_ns;
        /* Some timer runs beside its successor until the present deadline is collected. */
        bool overlaps;
};

struct timed_outlook timed_outlook(const struct counters *counters);

/* The timers to close and to open, which blocks. */
struct timed_order;

/* NULL if there is nothing to do. */
struct timed_order *timed_order_new(struct counters *counters);
/* On any thread, before a group set that was removed after timed_order_new() is freed. */
void timed_order_work(struct timed_order *order);
/* Frees it. What is no longer wanted is closed by the next order. */
void timed_order_finish(struct timed_order *order, struct counters *counters);
