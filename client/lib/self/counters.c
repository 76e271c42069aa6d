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

        ret->source = SOURCE_DIRECT;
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

/* False if the group is pinned and has lost its counters. */
ALWAYS_INLINE bool group_read_by_syscall(const struct group *group, struct group_record *ret)
{
        size_t size = RECORD_WORDS(group->n_members) * sizeof(uint64_t);

        return cpu_read(group->members[0].fd, ret, size) == (ssize_t)size;
}

ALWAYS_INLINE void group_read(const struct group *group, bool own, struct group_record *ret)
{
        if (unlikely(own && group->parked)) {
                ret->source = SOURCE_DIRECT;
                ret->enabled_ns = group->parked_enabled_ns;
                ret->running_ns = group->parked_running_ns;
                for (size_t i = 0; i < group->n_members; i++)
                        ret->raws[i] = group->members[i].parked_raw;
        } else if (!likely(own && group_read_by_page(group, ret)) &&
                   !group_read_by_syscall(group, ret)) {
                ret->source = SOURCE_NONE;
        }
}

void counters_snap(const struct counters *counters, bool own, uint64_t *snapshot)
{
        const struct group *end = counters->groups + counters->n_groups;

        for (const struct group *group = counters->groups; group < end; group++) {
                group_read(group, own, (struct group_record *)snapshot);
                snapshot += RECORD_WORDS(group->n_members);
        }
}

ALWAYS_INLINE struct pmud_count record_count(const struct group_record *record, size_t member)
{
        if (unlikely(record->source == SOURCE_NONE))
                return (struct pmud_count){ .quality = PMUD_QUALITY_NOT_COUNTED,
                                            .method = PMUD_METHOD_SYSCALL };

        return (struct pmud_count){
                .raw = record->raws[member],
                .enabled_ns = record->enabled_ns,
                .running_ns = record->running_ns,
                .method =
                        record->source == SOURCE_DIRECT ? PMUD_METHOD_DIRECT : PMUD_METHOD_SYSCALL,
        };
}

/* Each type of core has a counter that is enabled throughout, and runs for its own share. */
ALWAYS_INLINE void total_take(struct pmud_count *total, const struct counter *counter,
                              struct pmud_count count)
{
        if (likely(!counter->adds)) {
                *total = count;
                return;
        }

        total->raw += count.raw;
        total->enabled_ns = MAX(total->enabled_ns, count.enabled_ns);
        total->running_ns += count.running_ns;
        total->quality = MAX(total->quality, count.quality);
        total->method = MAX(total->method, count.method);
}

ALWAYS_INLINE void total_judge(struct pmud_count *total, const struct event *event, bool ended)
{
        uint32_t best = atomic_load_explicit(&event->best, memory_order_relaxed);

        if (unlikely(best == PMUD_QUALITY_UNSUPPORTED))
                *total = (struct pmud_count){ .quality = best };
        else if (unlikely(ended || best != PMUD_QUALITY_EXACT))
                total->quality = MAX(total->quality, PMUD_QUALITY_PARTIAL);
}

uint64_t counters_sum(const struct counters *counters, const uint64_t *snapshot,
                      struct pmud_count *totals)
{
        uint64_t turns_ns = 0;

        for (size_t g = 0; g < counters->n_groups; g++) {
                const struct group_record *record = (const struct group_record *)snapshot;
                const struct group *group = &counters->groups[g];

                for (size_t i = 0; i < group->n_members; i++)
                        total_take(&totals[group->members[i].event], &group->members[i],
                                   record_count(record, i));
                if (group->times_turn)
                        turns_ns += record_count(record, 0).enabled_ns;
                snapshot += RECORD_WORDS(group->n_members);
        }

        bool ended = counters_have_ended(counters);
        for (size_t i = 0; i < counters->n_events; i++)
                total_judge(&totals[i], &counters->events[i], ended);
        return turns_ns;
}

uint64_t counters_read(const struct counters *counters, bool own, struct pmud_count *totals)
{
        uint64_t snapshot[LIMIT_HANDED_COUNTERS * RECORD_WORDS(1)];

        counters_snap(counters, own, snapshot);
        return counters_sum(counters, snapshot, totals);
}

struct pmud_count counters_read_event(const struct counters *counters, bool own, size_t event)
{
        struct pmud_count total = { 0 };
        union record_room room;

        for (size_t g = 0; g < counters->n_groups; g++) {
                const struct group *group = &counters->groups[g];

                for (size_t i = 0; i < group->n_members; i++) {
                        if (group->members[i].event != event)
                                continue;

                        group_read(group, own, &room.record);
                        total_take(&total, &group->members[i], record_count(&room.record, i));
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
        union record_room room;

        ioctl(group->members[0].fd, PERF_EVENT_IOC_DISABLE, 0);
        if (!group_read_by_syscall(group, &room.record))
                return;

        group->parked_enabled_ns = room.record.enabled_ns;
        group->parked_running_ns = room.record.running_ns;
        for (size_t i = 0; i < group->n_members; i++)
                group->members[i].parked_raw = room.record.raws[i];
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
