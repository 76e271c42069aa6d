#include "client/lib/self/counters.h"

#include <sys/ioctl.h>

/* Without a clock the page's times stand still, which is good enough only for an exact count. */
ALWAYS_INLINE bool group_read_by_page(const struct group *group, struct group_record *ret)
{
        struct page_reading reading;

        if (!group->members[0].page ||
            !page_read(group->members[0].page, cpu_counter, cpu_clock, &reading) ||
            (!reading.timed && reading.enabled_ns != reading.running_ns))
                return false;

        ret->enabled_ns = reading.enabled_ns;
        ret->running_ns = reading.running_ns;
        ret->raws[0] = reading.raw;
        for (size_t i = 1; i < group->n_members; i++) {
                counter_page *page = group->members[i].page;

                if (!page || !page_read(page, cpu_counter, NULL, &reading))
                        return false;
                ret->raws[i] = reading.raw;
        }
        return true;
}

/* Gives what the members' totals have in common. */
ALWAYS_INLINE struct pmud_count group_read(const struct group *group, bool own,
                                           struct group_record *record)
{
        struct pmud_count common = { .method = PMUD_METHOD_DIRECT };

        if (own && group->parked) {
                record->enabled_ns = group->parked_enabled_ns;
                record->running_ns = group->parked_running_ns;
                for (size_t i = 0; i < group->n_members; i++)
                        record->raws[i] = group->members[i].parked_raw;
        } else if (!own || !group_read_by_page(group, record)) {
                common.method = PMUD_METHOD_SYSCALL;
                if (unlikely(!group_read_by_syscall(group, record))) {
                        memset(record, 0, sizeof(*record));
                        common.quality = PMUD_QUALITY_NOT_COUNTED;
                }
        }
        common.enabled_ns = record->enabled_ns;
        common.running_ns = record->running_ns;
        return common;
}

/* Each type of core has a counter that is enabled throughout, and runs for its own share. */
ALWAYS_INLINE void total_take(struct pmud_count *total, const struct counter *counter,
                              const struct pmud_count *common, uint64_t raw)
{
        if (likely(!counter->adds)) {
                *total = *common;
                total->raw = raw;
                return;
        }

        total->raw += raw;
        total->enabled_ns = MAX(total->enabled_ns, common->enabled_ns);
        total->running_ns += common->running_ns;
        total->quality = MAX(total->quality, common->quality);
        total->method = MAX(total->method, common->method);
}

ALWAYS_INLINE void total_judge(struct pmud_count *total, const struct event *event, bool ended)
{
        uint32_t best = atomic_load_explicit(&event->best, memory_order_relaxed);

        if (unlikely(best == PMUD_QUALITY_UNSUPPORTED))
                *total = (struct pmud_count){ .quality = best };
        else if (unlikely(ended || best != PMUD_QUALITY_EXACT))
                total->quality = MAX(total->quality, PMUD_QUALITY_PARTIAL);
}

uint64_t counters_read(const struct counters *counters, bool own, struct pmud_count *totals)
{
        struct group_record record;
        uint64_t turns_ns = 0;

        for (size_t g = 0; g < counters->n_groups; g++) {
                const struct group *group = &counters->groups[g];
                struct pmud_count common = group_read(group, own, &record);

                for (size_t i = 0; i < group->n_members; i++)
                        total_take(&totals[group->members[i].event], &group->members[i], &common,
                                   record.raws[i]);
                if (group->times_turn)
                        turns_ns += common.enabled_ns;
        }

        bool ended = counters_have_ended(counters);
        for (size_t i = 0; i < counters->n_events; i++)
                total_judge(&totals[i], &counters->events[i], ended);
        return turns_ns;
}

struct pmud_count counters_read_event(const struct counters *counters, bool own, size_t event)
{
        struct pmud_count total = { 0 };
        struct group_record record;

        for (size_t g = 0; g < counters->n_groups; g++) {
                const struct group *group = &counters->groups[g];

                for (size_t i = 0; i < group->n_members; i++) {
                        if (group->members[i].event != event)
                                continue;

                        struct pmud_count common = group_read(group, own, &record);
                        total_take(&total, &group->members[i], &common, record.raws[i]);
                }
        }
        total_judge(&total, &counters->events[event], counters_have_ended(counters));
        return total;
}

void counters_enable(const struct counters *counters, const struct counter *leader,
                     long n_overflows)
{
        ioctl(leader->fd, n_overflows != 0 ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE,
              n_overflows);
        /* Asking first would miss a stop that comes in between. */
        if (counters_have_ended(counters))
                ioctl(leader->fd, PERF_EVENT_IOC_DISABLE, 0);
}

/* A signal handler may read at any point, so `parked` is set last and cleared first. */
static void group_park(struct group *group)
{
        struct group_record record;

        ioctl(group->members[0].fd, PERF_EVENT_IOC_DISABLE, 0);
        if (!group_read_by_syscall(group, &record))
                return;

        group->parked_enabled_ns = record.enabled_ns;
        group->parked_running_ns = record.running_ns;
        for (size_t i = 0; i < group->n_members; i++)
                group->members[i].parked_raw = record.raws[i];
        atomic_signal_fence(memory_order_seq_cst);
        group->parked = true;
}

void counters_set_turn(struct counters *counters, unsigned turn)
{
        if (turn == counters->turn)
                return;

        for (size_t i = 0; i < counters->n_groups; i++)
                if (counters->groups[i].turn == counters->turn)
                        group_park(&counters->groups[i]);

        counters->turn = turn;
        for (size_t i = 0; i < counters->n_groups; i++) {
                struct group *group = &counters->groups[i];

                if (group->turn == turn) {
                        group->parked = false;
                        counters_enable(counters, group->members, 0);
                }
        }
}
