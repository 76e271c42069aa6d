/* Adds what a group set's groups have counted to the readings, and accounts for their time. */
#include "daemon/count/group_set.h"

static struct reading *pass_reading(const struct group_set_pass *pass,
                                    const struct group_attrs *attrs, size_t member)
{
        size_t event = attrs->members[member].event;

        if (event == NO_EVENT || attrs->members[member].shadow)
                return NULL;
        return attrs->scope == SCOPE_PROCESS ? &pass->own[event]
                                             : &pass->readings[event * pass->stride];
}

static void pass_add_missed(const struct group_set_pass *pass, const struct group_attrs *attrs,
                            uint64_t from_ns)
{
        for (size_t i = 0; i < attrs->n_members; i++) {
                struct reading *reading = pass_reading(pass, attrs, i);

                if (reading)
                        reading->missed_ns += pass->to_ns > from_ns ? pass->to_ns - from_ns : 1;
        }
}

/*
 * A task is on one type of core at a time, and on one CPU. Each type's counter, or each CPU's of a
 * recorded event, is enabled throughout and runs for its own share, so their times must be merged
 * before anything is extrapolated.
 */
struct hybrid_times {
        uint64_t enabled_ns;
        uint64_t running_ns;
        uint64_t longest_ns;
        struct reading *reading;
};

enum {
        SKEW_NS = 50000,
        SKEW_SHARE = 200
};

static void hybrid_times_settle(const struct hybrid_times *times, bool narrow)
{
        struct reading *reading = times->reading;
        uint64_t idle_ns =
                times->enabled_ns > times->running_ns ? times->enabled_ns - times->running_ns : 0;

        /* The groups are enabled and read one after another, so their times differ a little. */
        if (times->running_ns > 0 && idle_ns <= MAX(SKEW_NS, times->enabled_ns / SKEW_SHARE))
                idle_ns = 0;

        reading->running_ns += times->running_ns;
        reading->enabled_ns += times->running_ns + (narrow ? 0 : idle_ns);
        reading->missed_ns += narrow ? idle_ns : 0;
}

static void pass_add_delta(const struct group_set_pass *pass, const struct group_attrs *attrs,
                           const struct group_delta *delta, struct hybrid_times *hybrid)
{
        for (size_t i = 0; i < attrs->n_members; i++) {
                struct reading *reading = pass_reading(pass, attrs, i);
                if (!reading)
                        continue;

                reading->raw += delta->members[i].raw;
                reading->lost += delta->members[i].lost;
                if (attrs->cpu >= 0 && attrs->pmu->kind == PMU_SOFTWARE) {
                        /* It never waits for a counter. */
                        reading->enabled_ns += delta->running_ns;
                        reading->running_ns += delta->running_ns;
                } else if (hybrid && attrs->pmu->kind == PMU_CORE) {
                        struct hybrid_times *times = &hybrid[attrs->members[i].event];

                        /* They are read one after another, so that of the busiest fits best. */
                        if (!times->reading || delta->running_ns > times->longest_ns)
                                times->enabled_ns = delta->enabled_ns;
                        times->longest_ns = MAX(times->longest_ns, delta->running_ns);
                        times->running_ns += delta->running_ns;
                        times->reading = reading;
                } else {
                        reading->enabled_ns += delta->enabled_ns;
                        reading->running_ns += delta->running_ns;
                }
        }
}

/* A thread can arm its counter for so many overflows, after which that stops. */
static bool group_has_stood_still(const struct group_set *group_set, const struct group *group,
                                  const struct group_delta *delta, uint64_t clock_ns)
{
        const struct group_attrs *attrs = group->attrs;

        if (group_set->source->plan->target != TARGET_SELF || attrs->turn > 0 ||
            attrs->members[0].shadow || attrs->members[0].attr.sample_period == 0)
                return false;

        /* The clock is read first, so it can gain on the group for a while, but never pass it. */
        return clock_ns > delta->enabled_ns &&
               group_set->groups[0]->enabled_ns > group->enabled_ns + SKEW_NS;
}

static void group_set_read_scope(struct group_set *group_set, struct group_set_pass *pass,
                                 enum scope scope, struct hybrid_times *hybrid)
{
        const struct plan *plan = group_set->source->plan;
        struct group_delta delta;
        uint64_t clock_ns = 0;

        for (size_t i = 0; i < plan->n_attrs; i++) {
                const struct group_attrs *attrs = &plan->attrs[i];
                if (!group_set->groups[i] || attrs->scope != scope)
                        continue;

                enum group_state state = group_read(group_set->groups[i], &delta);
                if (state == GROUP_CHANGING && !pass->impatient) {
                        pass->incomplete = true;
                        if (!attrs->pmu)
                                return;
                        /* Its counts will come later, but this time passes for it now. */
                        memset(&delta, 0, sizeof(delta));
                } else if (state == GROUP_CHANGING || state == GROUP_FAILED) {
                        pass->failed = true;
                        pass_add_missed(pass, attrs, pass->from_ns);
                        continue;
                }

                if (!attrs->pmu)
                        clock_ns = delta.enabled_ns;
                if (group_has_stood_still(group_set, group_set->groups[i], &delta, clock_ns)) {
                        pass->failed = true;
                        pass_add_missed(pass, attrs, pass->from_ns);
                }
                if (attrs->turn > 0)
                        delta.enabled_ns = clock_ns;
                if (state == GROUP_BROKEN && group_set->broken_ns == 0)
                        group_set->broken_ns = MIN(pass->from_ns + delta.enabled_ns, pass->to_ns);
                pass_add_delta(pass, attrs, &delta, hybrid);
        }
}

static void group_set_read_hybrid_scope(struct group_set *group_set, struct group_set_pass *pass,
                                        enum scope scope)
{
        const struct plan *plan = group_set->source->plan;
        struct hybrid_times times[LIMIT_EVENTS];

        memset(times, 0, plan->list.n_events * sizeof(*times));
        group_set_read_scope(group_set, pass, scope, times);
        for (size_t i = 0; i < plan->list.n_events; i++)
                if (times[i].reading)
                        hybrid_times_settle(&times[i], plan->events[i].narrow);
}

void group_set_read(struct group_set *group_set, struct group_set_pass *pass)
{
        const struct plan *plan = group_set->source->plan;
        bool is_hybrid_task = plan_is_for_task(plan) &&
                              (group_set->source->machine->n_core_pmus > 1 || plan_records(plan));
        bool was_broken = group_set->broken_ns > 0;

        /* The process is read after the whole, so that its children's part is never too large. */
        for (enum scope scope = SCOPE_TARGET; !was_broken && scope <= SCOPE_THREAD; scope++) {
                if (is_hybrid_task)
                        group_set_read_hybrid_scope(group_set, pass, scope);
                else
                        group_set_read_scope(group_set, pass, scope, NULL);
        }

        for (size_t i = 0; group_set->broken_ns > 0 && i < plan->n_attrs; i++)
                if (group_set->groups[i])
                        pass_add_missed(pass, &plan->attrs[i],
                                        MAX(group_set->broken_ns, pass->from_ns));
}
