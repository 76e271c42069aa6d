#include "daemon/count/timed.h"

/* The timers of one wake-up are started within this, which keeps all CPUs in step. */
#define STARTING_NS (250 * NS_PER_US)
#define MAX_WINDOW_NS (10 * NS_PER_MS)
#define SILENCE_NS (500 * NS_PER_MS)
#define MIN_BACKOFF_NS NS_PER_S
#define MAX_BACKOFF_NS (600 * NS_PER_S)

enum {
        /* Shorter-lived timers cost more to replace than they save. */
        MIN_READINGS = 30,
        /* One late record is a stall. So many in a row are a timer that has slipped. */
        MAX_LATE = 8,
};

struct walk {
        size_t set;
        size_t next_group;
};

/* Each group that counts, in turn. */
static inline struct group *walk_next(struct walk *walk, const struct counters *counters)
{
        for (; walk->set < counters->group_sets.n_group_sets; walk->set++, walk->next_group = 0) {
                const struct group_set *set = counters->group_sets.group_sets[walk->set];

                while (set->broken_ns == 0 && walk->next_group < counters->source.plan->n_attrs)
                        if (set->groups[walk->next_group++])
                                return set->groups[walk->next_group - 1];
        }
        return NULL;
}

#define GROUP_FOREACH(group, walk, counters)                                                       \
        for (struct walk walk = { 0 }; ((group) = walk_next(&walk, counters));)

static uint64_t last_deadline_ns(const struct timing *timing, uint64_t now_ns)
{
        return now_ns - (now_ns - timing->origin_ns) % timing->period_ns;
}

static bool is_started(const struct read_timer *timer)
{
        return timer && timer->first_ns > 0;
}

/* Half way, so that a daemon that is held up still has time. */
static uint64_t group_renewal_ns(const struct group *group)
{
        const struct read_timer *timer =
                is_started(group->next_timer) ? group->next_timer : group->timer;

        return timer ? timer->first_ns + timer->setup.n_readings / 2 * timer->setup.period_ns : 0;
}

static void timing_retire(struct timing *timing, struct read_timer **timer)
{
        if (!*timer)
                return;

        (*timer)->next = timing->retired;
        timing->retired = steal(*timer);
}

static void timed_retire_all(struct counters *counters)
{
        struct timing *timing = &counters->timing;
        struct group *group;

        GROUP_FOREACH(group, walk, counters) {
                timing_retire(timing, &group->timer);
                timing_retire(timing, &group->next_timer);
        }
        timing->generation++;
        timing->last_ns = 0;
}

bool timed_join(struct counters *counters, uint64_t origin_ns, uint64_t period_ns)
{
        struct timing *timing = &counters->timing;

        if (timing->n_followers > 0 &&
            (timing->period_ns != period_ns || timing->origin_ns != origin_ns % period_ns))
                return false;

        timing->origin_ns = origin_ns % period_ns;
        timing->period_ns = period_ns;
        timing->n_followers++;
        return true;
}

void timed_leave(struct counters *counters)
{
        if (--counters->timing.n_followers == 0)
                timed_retire_all(counters);
}

void timed_start(struct counters *counters, uint64_t now_ns)
{
        struct timing *timing = &counters->timing;
        uint64_t deadline_ns = last_deadline_ns(timing, now_ns);
        uint64_t until_ns =
                MIN(now_ns + STARTING_NS, deadline_ns + read_timer_lag_ns(timing->period_ns) / 2);
        struct group *group;

        GROUP_FOREACH(group, walk, counters) {
                if (!group->next_timer || group_renewal_ns(group) > deadline_ns ||
                    is_started(group->next_timer))
                        continue;
                if (monotonic_ns() > until_ns)
                        return;

                int r = read_timer_start(group->next_timer, deadline_ns);
                if (r < 0)
                        timing_retire(timing, &group->next_timer);
                else
                        timing->last_ns = MAX(timing->last_ns, group->next_timer->last_ns);
                timing->has_failed |= r < 0 && r != -ETIME && r != -ENODEV;
        }
}

/* The time of its first record for that deadline or a later one. */
static uint64_t group_seek(struct group *group, uint64_t deadline_ns, uint64_t from_ns)
{
        bool has_moved_on =
                is_started(group->next_timer) && deadline_ns >= group->next_timer->first_ns;

        group->source = has_moved_on ? group->next_timer : group->timer;
        if (!group->source)
                return NEVER;

        uint64_t time_ns = read_timer_seek(group->source, from_ns);
        group->was_throttled |= group->source->was_throttled;
        return time_ns;
}

static bool timed_replay_deadline(struct counters *counters, uint64_t deadline_ns)
{
        uint64_t now_ns = monotonic_ns(), first_ns = now_ns;
        uint64_t until_ns = deadline_ns + MIN(counters->timing.period_ns * 3 / 4, MAX_WINDOW_NS);
        size_t offline_set = SIZE_MAX;
        bool is_complete = true;
        struct group *group;

        GROUP_FOREACH(group, walk, counters) {
                uint64_t time_ns =
                        group_seek(group, deadline_ns, MAX(deadline_ns, counters->read_done_ns));
                if (time_ns < until_ns) {
                        first_ns = MIN(first_ns, time_ns);
                        continue;
                }

                /* A CPU that has gone offline still has the values that it had then. */
                group->source = NULL;
                if (!is_complete || now_ns < until_ns || walk.set == offline_set)
                        continue;
                is_complete = time_ns == NEVER && group_has_fallen_apart(group);
                offline_set = walk.set;
        }

        if (is_complete)
                counters_read_as_of(counters, first_ns);
        else
                GROUP_FOREACH(group, walk, counters)
                        group->source = NULL;
        return is_complete;
}

bool timed_replay(struct counters *counters, uint64_t until_ns)
{
        struct timing *timing = &counters->timing;

        until_ns = MIN(until_ns, timing->last_ns);
        for (uint64_t deadline_ns = last_deadline_ns(timing, counters->read_ns) + timing->period_ns;
             deadline_ns <= until_ns; deadline_ns += timing->period_ns)
                if (timed_replay_deadline(counters, deadline_ns))
                        return true;
        return false;
}

static bool timer_has_slipped(const struct read_timer *timer, uint64_t now_ns)
{
        return timer->n_late >= MAX_LATE || timer->was_throttled ||
               MIN(now_ns, timer->last_ns) >
                       timer->seen_ns + 2 * timer->setup.period_ns + SILENCE_NS;
}

/* A timer stands still while its group waits for a counter, and slips when groups are switched. */
bool timed_check(struct counters *counters, uint64_t now_ns)
{
        struct timing *timing = &counters->timing;
        uint64_t waited_ns = 0;
        bool has_slipped = timing->has_failed;
        struct group *group;

        if (now_ns < timing->retry_ns)
                return false;

        GROUP_FOREACH(group, walk, counters) {
                if (is_started(group->next_timer) &&
                    counters->read_ns + timing->period_ns >= group->next_timer->first_ns) {
                        timing_retire(timing, &group->timer);
                        group->timer = steal(group->next_timer);
                }
                waited_ns += group->enabled_ns - group->running_ns;
                has_slipped |= group->timer && timer_has_slipped(group->timer, now_ns);
        }

        has_slipped |= waited_ns > timing->waited_ns;
        timing->waited_ns = waited_ns;
        if (!has_slipped)
                return false;

        timed_retire_all(counters);
        timing->has_failed = false;
        if (now_ns - timing->retry_ns > MAX_BACKOFF_NS)
                timing->backoff_ns = 0;
        timing->backoff_ns = MIN(MAX(timing->backoff_ns * 2, MIN_BACKOFF_NS), MAX_BACKOFF_NS);
        timing->retry_ns = now_ns + timing->backoff_ns;
        return true;
}

struct timed_outlook timed_outlook(const struct counters *counters)
{
        struct timed_outlook outlook = { NEVER, NEVER };
        struct group *group;

        GROUP_FOREACH(group, walk, counters) {
                outlook.covered_ns =
                        MIN(outlook.covered_ns, group->timer ? group->timer->last_ns : 0);
                outlook.renewal_ns = MIN(outlook.renewal_ns, group_renewal_ns(group));
                outlook.overlaps |= is_started(group->next_timer);
        }
        return outlook;
}

struct wanted_timer {
        struct group *group;
        int cpu;
        int leader_fd;
        const struct group_attrs *attrs;
        struct read_timer *opened;
};

struct timed_order {
        struct read_timer_setup setup;
        unsigned generation;
        struct read_timer *retired;
        bool has_failed;
        size_t n_wanted;
        struct wanted_timer wanted[];
};

struct timed_order *timed_order_new(struct counters *counters)
{
        struct timing *timing = &counters->timing;
        bool wants = timing->n_followers > 0 && !timing->has_failed &&
                     counters->read_ns >= timing->retry_ns;
        size_t n_wanted = 0;
        struct group *group;

        if (timing->has_order)
                return NULL;
        GROUP_FOREACH(group, walk, counters)
                n_wanted += wants && !group->next_timer;
        if (n_wanted == 0 && !timing->retired)
                return NULL;

        struct timed_order *order = calloc(1, sizeof(*order) + n_wanted * sizeof(*order->wanted));
        if (!order)
                return NULL;

        order->setup = (struct read_timer_setup){ counters->source.machine->kernel,
                                                  counters->source.budget, counters->n_rows,
                                                  timing->period_ns };
        order->generation = timing->generation;
        order->retired = steal(timing->retired);
        GROUP_FOREACH(group, walk, counters)
                if (wants && !group->next_timer)
                        order->wanted[order->n_wanted++] = (struct wanted_timer){
                                group, counters->group_sets.group_sets[walk.set]->id,
                                group->members[0].fd, group->attrs
                        };
        timing->has_order = true;
        return order;
}

void timed_order_work(struct timed_order *order)
{
        read_timer_free(order->retired);
        if (order->n_wanted == 0)
                return;

        order->setup.n_readings = read_timer_life(order->setup.kernel);
        order->has_failed = order->setup.n_readings < MIN_READINGS;
        for (size_t i = 0; !order->has_failed && i < order->n_wanted; i++) {
                struct wanted_timer *wanted = &order->wanted[i];

                /* The next read finds a CPU that has gone offline. */
                int r = read_timer_open(&wanted->opened, &order->setup, wanted->cpu, wanted->attrs,
                                        wanted->leader_fd);
                order->has_failed = r < 0 && r != -ENODEV;
        }
}

void timed_order_finish(struct timed_order *order, struct counters *counters)
{
        struct timing *timing = &counters->timing;
        bool is_current = order->generation == timing->generation;

        for (size_t i = 0; i < order->n_wanted; i++) {
                if (is_current)
                        order->wanted[i].group->next_timer = order->wanted[i].opened;
                else
                        timing_retire(timing, &order->wanted[i].opened);
        }
        timing->has_failed |= order->has_failed && is_current;
        timing->has_order = false;
        free(order);
}
