/*
 * Overflow notification. The kernel signals at every overflow, whatever wakeup_events says, so
 * "every N overflows" is a period N times as long. A handed counter records nothing that would
 * show the difference.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "client/lib/self/options.h"
#include "client/lib/self/self.h"
#include "client/lib/self/thread.h"

static int overflow_find(struct counter **ret, const struct pmud_thread *thread, size_t index,
                         struct pmud_error **error)
{
        int r = self_check(thread ? thread->self : NULL, error);
        if (r < 0)
                return r;
        if (index >= thread->counters.n_events)
                return failure_set(error, -EINVAL, NULL, "the session has no event %zu", index);

        const struct pmud_event *described = &thread->self->events[index];
        const struct event *event = &thread->counters.events[index];

        if (described->reason)
                return failure_set(error, -EOPNOTSUPP, NULL, "cannot count '%s': %s",
                                   described->name, described->reason);
        if (!event->counter)
                return failure_set(error, -EOPNOTSUPP, "Name one PMU, as in cpu_core/cycles/.",
                                   "'%s' has a counter for each type of core", described->name);
        if (!event->notifier)
                return failure_set(error, -EINVAL,
                                   "Put {\"event\":NAME,\"period\":N} in the config's events.",
                                   "'%s' has no period", described->name);
        if (event->turn > 0)
                return failure_set(error, -EOPNOTSUPP, "Use fewer events, or another fit.",
                                   "'%s' is rotated, and so cannot notify", described->name);
        if (!event->notifier->mapping)
                return failure_set(error, -EDQUOT, "Raise the limit with 'ulimit -l'.",
                                   "no locked memory was left for '%s'", described->name);
        if (counters_have_ended(&thread->counters))
                return failure_set(error, -EBADFD, NULL, "the session has been stopped");

        *ret = event->notifier;
        return 0;
}

/* The kernel does not tell what is left of the limit, but each overflow adds a bare header. */
static uint32_t overflow_n_left(const struct counter *counter)
{
        const struct overflow *overflow = &counter->overflow;
        uint64_t n_seen = (counter->mapping->data_head - overflow->armed_head) /
                          sizeof(struct perf_event_header);

        return overflow->limit - (uint32_t)MIN(n_seen, overflow->limit);
}

/*
 * Leaves the counter off. A software event would overflow at once if its period were set while it
 * is on, and takes the length of its first period from the last time that it was turned on.
 */
static int overflow_rewind(struct counter *counter, uint64_t period, uint32_t every)
{
        uint64_t n_events;

        if (period == 0 || __builtin_mul_overflow(period, every, &n_events) || n_events > INT64_MAX)
                return -EINVAL;

        ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
        if (ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &n_events) < 0)
                return -EINVAL;

        ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
        /* On recent kernels, nothing else revives a breakpoint that has used up its limit. */
        if (counter->overflow.is_breakpoint)
                ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &n_events);
        ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
        ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &n_events);
        counter->overflow.period = period;
        counter->overflow.every = every;
        return 0;
}

/* Turns it on again. The kernel's limit can only be added to. */
static void overflow_release(struct pmud_thread *thread, struct counter *counter, uint32_t limit)
{
        struct event *event = &thread->counters.events[counter->event];
        long more = (long)limit - (long)overflow_n_left(counter);

        if (limit > 0 && event->counter == counter) {
                event->best = PMUD_QUALITY_PARTIAL;
                thread->shortcuts[counter->event].owner = 0;
        }
        counter->overflow.limit = limit;
        counter->overflow.armed_head = counter->mapping->data_head;
        counters_enable(&thread->counters, counter, more);
}

/* After a change that keeps the limit, or one that failed. */
static void overflow_carry_on(struct pmud_thread *thread, struct counter *counter)
{
        uint32_t n_left = overflow_n_left(counter);

        if (counter->overflow.limit == 0 || n_left > 0)
                overflow_release(thread, counter, n_left);
}

static int overflow_check_options(const struct pmud_overflow_options *options,
                                  struct pmud_error **error)
{
        if (options->signal < 0 || options->signal > SIGRTMAX)
                return failure_set(error, -EINVAL, NULL, "there is no signal %d", options->signal);
        if (options->limit > INT32_MAX)
                return failure_set(error, -EINVAL, NULL, "the limit can be at most %d", INT32_MAX);
        if (options->tid != 0 && tgkill(getpid(), options->tid, 0) < 0)
                return failure_set(error, -ENOENT, "Pass what gettid() gives on that thread.",
                                   "this process has no thread %d", options->tid);
        return 0;
}

static int overflow_route(const struct counter *counter, int signal, pid_t tid)
{
        struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = tid };

        if (signal != 0 && (fcntl(counter->fd, F_SETOWN_EX, &owner) < 0 ||
                            fcntl(counter->fd, F_SETSIG, signal) < 0))
                return -errno;
        return fcntl(counter->fd, F_SETFL, signal != 0 ? O_ASYNC : 0) < 0 ? -errno : 0;
}

int pmud_overflow_notify(struct pmud_thread *thread, size_t event,
                         const struct pmud_overflow_options *options, struct pmud_error **error)
{
        struct pmud_overflow_options known;
        struct counter *counter;

        int r = overflow_find(&counter, thread, event, error);
        if (r >= 0)
                r = options_copy(&known, sizeof(known), options, error);
        if (r >= 0)
                r = overflow_check_options(&known, error);
        if (r < 0)
                return r;

        if (overflow_rewind(counter, known.period ?: counter->overflow.period, known.every ?: 1) <
            0) {
                overflow_carry_on(thread, counter);
                return failure_set(error, -EINVAL, NULL, "'%s' cannot have that period",
                                   thread->self->events[event].name);
        }

        /* Earlier overflows must not make the descriptor ready. */
        poll(&(struct pollfd){ .fd = counter->fd, .events = POLLIN }, 1, 0);
        r = overflow_route(counter, known.signal, known.tid ?: thread->tid);
        overflow_release(thread, counter, known.limit);
        return r < 0 ? failure_set(error, r, NULL, "cannot direct the signal: %s", strerror(-r))
                     : 0;
}

int pmud_overflow_fd(const struct pmud_thread *thread, size_t event)
{
        struct counter *counter;

        int r = overflow_find(&counter, thread, event, NULL);
        return r < 0 ? r : counter->fd;
}

int pmud_overflow_set_period(struct pmud_thread *thread, size_t event, uint64_t period)
{
        struct counter *counter;

        int r = overflow_find(&counter, thread, event, NULL);
        if (r < 0)
                return r;

        r = overflow_rewind(counter, period, counter->overflow.every);
        overflow_carry_on(thread, counter);
        return r;
}

static int overflow_set_limit(struct pmud_thread *thread, size_t event, uint32_t limit)
{
        struct counter *counter;

        int r = overflow_find(&counter, thread, event, NULL);
        if (r < 0)
                return r;

        r = overflow_rewind(counter, counter->overflow.period, counter->overflow.every);
        overflow_release(thread, counter, limit);
        return r;
}

int pmud_overflow_arm(struct pmud_thread *thread, size_t event, uint32_t n)
{
        return thread && (n == 0 || n > INT32_MAX) ? -EINVAL : overflow_set_limit(thread, event, n);
}

int pmud_overflow_resume(struct pmud_thread *thread, size_t event)
{
        return overflow_set_limit(thread, event, 0);
}
