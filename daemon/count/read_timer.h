/*
 * A cpu-clock that joins a group, and has the kernel write the group's values to a ring at each
 * period. The values are those that a read would give, so a record is just an earlier read.
 *
 * The kernel throttles an event that overflows too often between two timer ticks, and an idle CPU
 * has no ticks. Since Linux 6.16 that stops the event's whole group. So a timer turns itself off
 * before it can reach that limit, and is replaced: only a new event starts again from 0.
 */
#pragma once

#include "daemon/base/budget.h"
#include "daemon/plan/group_attrs.h"
#include "daemon/sampling/ring/ring.h"

struct group_record;

struct read_timer_setup {
        struct kernel *kernel;
        struct budget *budget;
        size_t n_cpus;
        uint64_t period_ns;
        /* From read_timer_life(). */
        unsigned n_readings;
};

struct read_timer {
        struct read_timer_setup setup;
        int fd;
        /* A disabled copy of the group's leader, or -1: see read_timer_start(). */
        int nudge_fd;
        struct ring ring;
        size_t locked_bytes;
        /* The deadlines that it serves. 0 until it is started. */
        uint64_t first_ns;
        uint64_t last_ns;
        /* The group's times when it was started. Records have the timer's own. */
        uint64_t enabled_ns;
        uint64_t running_ns;
        /* How long starting it took. A record that has waited for longer is of no use. */
        uint64_t starting_ns;
        /* When it was last seen to work. */
        uint64_t seen_ns;
        /* How many records in a row were late. */
        unsigned n_late;
        bool was_throttled;
        /* In a list of those to close. */
        struct read_timer *next;
};

/* How many readings one timer may take on this kernel. Blocks. */
unsigned read_timer_life(struct kernel *kernel);

/* Both block. It is opened disabled, and freed with those that follow it in its list. */
int read_timer_open(struct read_timer **ret, const struct read_timer_setup *setup, int cpu,
                    const struct group_attrs *attrs, int leader_fd);
void read_timer_free(struct read_timer *timer);
DEFINE_CLEANUP(struct read_timer, read_timer_free)

/* It must be its group's newest member. It then fires as long after each deadline as now is. */
int read_timer_start(struct read_timer *timer, uint64_t deadline_ns);

/* How long after a deadline a timer that is in step has fired. */
static inline uint64_t read_timer_lag_ns(uint64_t period_ns)
{
        return MIN(period_ns / 2, 2 * NS_PER_MS);
}

/* Drops the records before from_ns, and gives the time of the next. NEVER if there is none. */
uint64_t read_timer_seek(struct read_timer *timer, uint64_t from_ns);
/* The record that was sought. */
void read_timer_take(struct read_timer *timer, struct group_record *ret);
