/* Timers on absolute deadlines of the monotonic clock, so that a schedule cannot slide. */
#pragma once

#include <sys/queue.h>

#include "proto/util.h"

struct event_base;
struct timers;

/* Starts zeroed but for fire, which runs on the loop, never before the deadline. */
struct timer {
        void (*fire)(struct timer *timer);
        uint64_t deadline_ns;
        uint64_t slack_ns;
        bool pending;
        TAILQ_ENTRY(timer) link;
};

static inline uint64_t deadline_after_ms(uint64_t from_ns, uint64_t ms)
{
        return add_saturating(from_ns, scale_saturating(ms, NS_PER_MS, 1));
}

int timers_new(struct timers **ret, struct event_base *loop);
void timers_free(struct timers *timers);

/* It may be up to slack_ns late, but only to share a wake-up with another timer. */
void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline_ns, uint64_t slack_ns);
void timer_cancel(struct timers *timers, struct timer *timer);
