#include "daemon/base/timer.h"

#include <event2/event.h>
#include <sys/timerfd.h>

struct timers {
        /* Earliest first. */
        TAILQ_HEAD(timer_list, timer) pending;
        int fd;
        struct event *expired;
        /* 0 while disarmed. */
        uint64_t armed_ns;
        bool firing;
};

DEFINE_CLEANUP(struct timers, timers_free)

/* The last deadline for which all earlier timers can wait. */
static uint64_t timers_next_wake_ns(const struct timers *timers)
{
        uint64_t wake_ns = 0, latest_ns = UINT64_MAX;
        const struct timer *timer;

        TAILQ_FOREACH(timer, &timers->pending, link) {
                if (timer->deadline_ns > latest_ns)
                        break;
                wake_ns = MAX(timer->deadline_ns, 1);
                latest_ns = MIN(latest_ns, add_saturating(timer->deadline_ns, timer->slack_ns));
        }
        return wake_ns;
}

static void timers_arm(struct timers *timers)
{
        if (timers->firing)
                return;

        uint64_t wake_ns = timers_next_wake_ns(timers);
        if (wake_ns == timers->armed_ns)
                return;

        struct itimerspec when = { .it_value = { .tv_sec = (time_t)(wake_ns / NS_PER_S),
                                                 .tv_nsec = (long)(wake_ns % NS_PER_S) } };
        timerfd_settime(timers->fd, TFD_TIMER_ABSTIME, &when, NULL);
        timers->armed_ns = wake_ns;
}

static void on_expired(int fd, short what, void *context)
{
        struct timers *timers = context;
        uint64_t now_ns = monotonic_ns();
        struct timer *timer;

        timers->firing = true;
        while ((timer = TAILQ_FIRST(&timers->pending)) && timer->deadline_ns <= now_ns) {
                timer_cancel(timers, timer);
                timer->fire(timer);
        }
        timers->firing = false;

        /* Setting the descriptor also clears it, which saves reading it. */
        timers->armed_ns = UINT64_MAX;
        timers_arm(timers);
}

int timers_new(struct timers **ret, struct event_base *loop)
{
        CLEANUP(timers_free) struct timers *timers = calloc(1, sizeof(*timers));
        if (!timers)
                return -ENOMEM;

        TAILQ_INIT(&timers->pending);
        timers->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
        if (timers->fd < 0)
                return -errno;

        timers->expired = event_new(loop, timers->fd, EV_READ | EV_PERSIST, on_expired, timers);
        if (!timers->expired || event_add(timers->expired, NULL) < 0)
                return -ENOMEM;

        *ret = steal(timers);
        return 0;
}

void timers_free(struct timers *timers)
{
        if (!timers)
                return;

        if (timers->expired)
                event_free(timers->expired);
        close_cleanup(&timers->fd);
        free(timers);
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline_ns, uint64_t slack_ns)
{
        if (timer->pending)
                TAILQ_REMOVE(&timers->pending, timer, link);
        timer->deadline_ns = deadline_ns;
        timer->slack_ns = slack_ns;
        timer->pending = true;

        struct timer *before = TAILQ_LAST(&timers->pending, timer_list);
        while (before && before->deadline_ns > deadline_ns)
                before = TAILQ_PREV(before, timer_list, link);
        if (before)
                TAILQ_INSERT_AFTER(&timers->pending, before, timer, link);
        else
                TAILQ_INSERT_HEAD(&timers->pending, timer, link);
        timers_arm(timers);
}

void timer_cancel(struct timers *timers, struct timer *timer)
{
        if (!timer->pending)
                return;

        TAILQ_REMOVE(&timers->pending, timer, link);
        timer->pending = false;
        timers_arm(timers);
}
