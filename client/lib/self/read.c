/* Reads, and the baselines that they count from. */
#include "client/lib/self/thread.h"

#define NOINLINE __attribute__((noinline))

static void thread_read_totals(const struct pmud_thread *thread, struct pmud_count *totals)
{
        const struct counters *counters = &thread->counters;
        uint64_t turns_ns = counters_read(counters, thread_is_own(thread), totals);

        for (size_t i = 0; counters->n_turns > 0 && i < counters->n_events; i++)
                if (counters->events[i].turn > 0)
                        totals[i].enabled_ns = turns_ns;
}

static struct pmud_count thread_count(const struct pmud_thread *thread, size_t index,
                                      const struct pmud_count *total)
{
        const struct event *event = &thread->counters.events[index];
        struct pmud_count count = count_between(&thread->base[index], total, &event->sharing);

        /* A page without a clock does not show that the other turns' time passes. */
        if (event->turn > 0 && count.quality == PMUD_QUALITY_EXACT && count.raw == 0 &&
            count.running_ns == 0)
                count.quality = PMUD_QUALITY_NOT_COUNTED;
        return count;
}

NOINLINE static void thread_read(const struct pmud_thread *thread, struct pmud_count *counts)
{
        if (!thread->stopped)
                thread_read_totals(thread, counts);
        for (size_t i = 0; i < thread->counters.n_events; i++)
                counts[i] = thread_count(thread, i,
                                         thread->stopped ? &thread->stopped_at[i] : &counts[i]);
}

/* Software events, which all have the same times. False if they are not exact. */
ALWAYS_INLINE bool thread_read_one_group(const struct pmud_thread *thread,
                                         struct pmud_count *restrict counts)
{
        const struct pmud_count *base = thread->base;
        size_t n_events = thread->counters.n_events;
        size_t size = RECORD_WORDS(n_events) * sizeof(uint64_t);
        union record_room room;

        if (unlikely(cpu_read(thread->one_read_fd, &room, size) != (ssize_t)size))
                return false;

        uint64_t running_ns = room.record.running_ns - base->running_ns;
        if (unlikely(room.record.enabled_ns - base->enabled_ns != running_ns ||
                     counters_have_ended(&thread->counters)))
                return false;

        for (size_t i = 0; i < n_events; i++) {
                counts[i].raw = room.record.raws[i] - base[i].raw;
                counts[i].enabled_ns = counts[i].running_ns = running_ns;
                counts[i].quality = PMUD_QUALITY_EXACT;
                counts[i].method = PMUD_METHOD_SYSCALL;
        }
        return true;
}

int pmud_read(const struct pmud_thread *thread, struct pmud_count *counts, size_t n_counts,
              uint64_t *ret_time_ns)
{
        if (unlikely(!thread))
                return -ECONNREFUSED;
        if (unlikely(n_counts < thread->counters.n_events))
                return -ENOBUFS;

        if (unlikely(thread->one_read_fd < 0) || unlikely(!thread_read_one_group(thread, counts)))
                thread_read(thread, counts);
        if (ret_time_ns)
                *ret_time_ns = monotonic_ns();
        return 0;
}

NOINLINE static int thread_read_raw(const struct pmud_thread *thread, size_t event, uint64_t *ret)
{
        const struct counters *counters = &thread->counters;
        struct pmud_count total =
                thread->stopped ? thread->stopped_at[event]
                                : counters_read_event(counters, thread_is_own(thread), event);
        struct pmud_count count = thread_count(thread, event, &total);

        *ret = count.raw;
        /* Only the other turns' groups could tell that it has missed none of the time. */
        return (int)MAX(count.quality, counters->events[event].turn > 0 ? PMUD_QUALITY_SCALED
                                                                        : PMUD_QUALITY_EXACT);
}

int pmud_read_raw(const struct pmud_thread *thread, size_t event, uint64_t *ret)
{
        struct page_reading now;

        if (unlikely(!thread))
                return -ECONNREFUSED;

        const struct shortcut *shortcuts = thread->shortcuts;
        if (unlikely(event >= thread->counters.n_events))
                return -EINVAL;

        /* The end of the run turns the counter off, which its page shows. */
        struct shortcut shortcut = shortcuts[event];
        if (unlikely(shortcut.owner != cpu_thread() ||
                     !page_read_with(shortcut.page, shortcut.spare_bits, cpu_counter, NULL, &now)))
                return thread_read_raw(thread, event, ret);

        *ret = now.raw - shortcut.base_raw;
        return now.enabled_ns - now.running_ns == shortcut.base_idle_ns ? PMUD_QUALITY_EXACT
                                                                        : PMUD_QUALITY_SCALED;
}

uint64_t pmud_count_estimate(const struct pmud_count *count)
{
        if (count->quality != PMUD_QUALITY_SCALED || count->running_ns == 0)
                return count->raw;
        return scale_saturating(count->raw, count->enabled_ns, count->running_ns);
}

/* Whether the events are one group, in its order, that only a system call can read. */
static bool counters_are_one_read(const struct counters *counters)
{
        bool is_one = counters->n_groups == 1 && counters->n_all == counters->n_events;

        for (size_t i = 0; is_one && i < counters->n_all; i++) {
                const struct counter *counter = &counters->all[i];

                is_one = counter->event == i && !counter->page && counter->overflow.period == 0;
        }
        return is_one;
}

static void thread_lay_shortcuts(struct pmud_thread *thread)
{
        bool is_one_read = counters_are_one_read(&thread->counters) && !thread->stopped &&
                           thread->base->quality == PMUD_QUALITY_EXACT;

        thread->one_read_fd = is_one_read ? thread->counters.all->fd : -1;
        for (size_t i = 0; i < thread->counters.n_events; i++) {
                const struct event *event = &thread->counters.events[i];
                const struct pmud_count *base = &thread->base[i];
                bool is_plain = event->counter && event->turn == 0 && !thread->stopped &&
                                event->sharing.quality == PMUD_QUALITY_SCALED &&
                                MAX(event->best, base->quality) == PMUD_QUALITY_EXACT;
                counter_page *page = is_plain ? event->counter->page : NULL;

                thread->shortcuts[i] = (struct shortcut){
                        .owner = page ? thread->owner : 0,
                        .page = page,
                        .spare_bits = page ? page_spare_bits(page) : 0,
                        .base_raw = base->raw,
                        .base_idle_ns = count_idle_ns(base),
                };
        }
}

int pmud_thread_start(struct pmud_thread *thread)
{
        struct pmud_count now[LIMIT_EVENTS];

        int r = thread_check(thread, NULL);
        if (r < 0 || !thread->stopped)
                return r;

        thread_read_totals(thread, now);
        for (size_t i = 0; i < thread->counters.n_events; i++) {
                const struct pmud_count *then = &thread->stopped_at[i];
                struct pmud_count *base = &thread->base[i];

                base->raw += now[i].raw - then->raw;
                base->enabled_ns += now[i].enabled_ns - then->enabled_ns;
                base->running_ns += now[i].running_ns - then->running_ns;
                base->quality = MAX(base->quality, MAX(then->quality, now[i].quality));
        }
        thread->stopped = false;
        thread_lay_shortcuts(thread);
        return 0;
}

int pmud_thread_stop(struct pmud_thread *thread)
{
        int r = thread_check(thread, NULL);
        if (r < 0 || thread->stopped)
                return r;

        thread_read_totals(thread, thread->stopped_at);
        thread->stopped = true;
        thread_lay_shortcuts(thread);
        return 0;
}

int pmud_thread_clear(struct pmud_thread *thread)
{
        int r = thread_check(thread, NULL);
        if (r < 0)
                return r;

        if (thread->stopped)
                memcpy(thread->base, thread->stopped_at,
                       thread->counters.n_events * sizeof(*thread->base));
        else
                thread_read_totals(thread, thread->base);
        thread_lay_shortcuts(thread);
        return 0;
}
