#include "daemon/count/counters.h"

#include "daemon/sampling/ring/rings.h"

/* Every run that shares the counters looks at the holes once a second. */
#define HOLE_MEMORY_NS (10 * NS_PER_S)
/* A group that stays unreadable for longer has failed. */
#define PATIENCE_NS (500 * NS_PER_MS)

enum {
        OPEN_ATTEMPTS = 20
};

struct counters *counters_new(const struct counter_source *source)
{
        const struct plan *plan = source->plan;
        bool for_task = plan_is_for_task(plan);

        CLEANUP(counters_free) struct counters *counters = calloc(1, sizeof(*counters));
        if (!counters)
                return NULL;

        counters->source = *source;
        counters->source.cgroup_fd = -1;
        counters->turn = 1;
        counters->n_events = plan->list.n_events;
        counters->n_rows = for_task ? 1 : cpuset_count(&plan->cpus);

        size_t n_cells = counters->n_events * counters->n_rows;
        counters->readings = calloc(MAX(n_cells, 1), sizeof(*counters->readings));
        counters->own = calloc(MAX(counters->n_events, 1), sizeof(*counters->own));
        counters->cpus = for_task ? NULL : calloc(counters->n_rows, sizeof(*counters->cpus));
        if (!counters->readings || !counters->own || (!for_task && !counters->cpus))
                return NULL;

        size_t row = 0;
        for (int cpu = 0; counters->cpus && (cpu = cpuset_next(&plan->cpus, cpu)) >= 0; cpu++)
                counters->cpus[row++] = cpu;

        for (size_t i = 0; i < n_cells; i++) {
                if (plan->events[i / counters->n_rows].quality >= QUALITY_NOT_COUNTED)
                        counters->readings[i].best = plan->events[i / counters->n_rows].quality;
                else if (!for_task)
                        counters->readings[i].best = QUALITY_ABSENT;
        }
        for (size_t i = 0; i < counters->n_events; i++)
                counters->own[i].best = QUALITY_ABSENT;

        counters->source.cgroup_fd = source->cgroup_fd;
        return steal(counters);
}

void counters_free(struct counters *counters)
{
        if (!counters)
                return;

        read_timer_free(counters->timing.retired);
        group_set_list_clear(&counters->group_sets);
        exec_watch_free(counters->execs);
        rings_free(counters->source.rings);
        close_cleanup(&counters->source.cgroup_fd);
        free(counters->cpus);
        free(counters->readings);
        free(counters->own);
        free(counters->holes);
        free(counters);
}

/* A CPU that is offline, or a thread that has exited, is left out. */
static int open_at(const struct counters *counters, enum group_set_kind kind, int id,
                   const struct cpuset *pmu_cpus, unsigned flags, struct group_set_list *list,
                   struct error *err)
{
        CLEANUP(group_set_free) struct group_set *group_set = NULL;
        struct error cause = { 0 };

        int r = group_set_open(&group_set, &counters->source, kind, id, pmu_cpus, flags, &cause);
        /* A fork between a leader and its next member can make the kernel refuse that. */
        for (int i = 1; r == -EINVAL && kind == GROUP_SET_TASK && i < OPEN_ATTEMPTS; i++)
                r = group_set_open(&group_set, &counters->source, kind, id, pmu_cpus, flags,
                                   &cause);
        if (r == (pmu_cpus ? -ENODEV : -ESRCH))
                return 0;
        if (r < 0) {
                *err = cause;
                return r;
        }

        /* An empty group set still says that its CPU has been seen to. */
        if (group_set->n_descriptors == 0 && kind == GROUP_SET_UNCORE)
                return 0;
        return group_set_list_add(list, steal(group_set)) < 0 ? error_no_memory(err) : 0;
}

int counters_open_thread(const struct counters *counters, enum group_set_kind kind, pid_t tid,
                         unsigned flags, struct group_set_list *ret, struct error *err)
{
        return open_at(counters, kind, tid, NULL, flags, ret, err);
}

int counters_open_cpus(const struct counters *counters, const struct cpuset *cpus, bool uncore,
                       struct group_set_list *ret, struct error *err)
{
        const struct machine *machine = counters->source.machine;
        const struct plan *plan = counters->source.plan;
        struct cpuset online;

        int r = machine_online_cpus(machine, &online);
        if (r >= 0 && !cpuset_overlaps(&online, cpus))
                return 0;

        CLEANUP(free) struct cpuset *pmu_cpus = calloc(plan->n_attrs + 1, sizeof(*pmu_cpus));
        if (!pmu_cpus)
                return error_no_memory(err);

        for (size_t i = 0; r >= 0 && i < plan->n_attrs; i++) {
                pmu_cpus[i] = online;
                if (plan->attrs[i].pmu)
                        r = machine_pmu_cpus(machine, plan->attrs[i].pmu, &pmu_cpus[i]);
        }
        if (r < 0)
                return error_set(err, r == -EMFILE ? ERROR_LIMIT : ERROR_INTERNAL,
                                 "cannot tell which CPUs are online: %s", strerror(-r));

        cpuset_intersect(&online, cpus);
        CPUSET_FOREACH(cpu, &online) {
                r = open_at(counters, GROUP_SET_CPU, cpu, pmu_cpus, 0, ret, err);
                if (r >= 0 && uncore)
                        r = open_at(counters, GROUP_SET_UNCORE, cpu, pmu_cpus, 0, ret, err);
                if (r < 0)
                        return r;
        }
        return 0;
}

void counters_vacant_cpus(const struct counters *counters, struct cpuset *ret)
{
        struct cpuset served = { 0 };

        for (size_t i = 0; i < counters->group_sets.n_group_sets; i++) {
                const struct group_set *group_set = counters->group_sets.group_sets[i];

                if (group_set->kind == GROUP_SET_CPU && group_set->broken_ns == 0)
                        cpuset_add(&served, group_set->id);
        }
        *ret = counters->source.plan->cpus;
        cpuset_subtract(ret, &served);
}

static void group_set_switch(const struct counters *counters, struct group_set *group_set,
                             enum scope scope, bool on)
{
        const struct plan *plan = counters->source.plan;

        for (size_t n = 0; group_set->broken_ns == 0 && n < plan->n_attrs; n++) {
                /* A timebase goes on last and off first, to keep its deltas within the totals. */
                size_t i = on || !plan_records(plan) ? n : plan->n_attrs - 1 - n;
                const struct group_attrs *attrs = &plan->attrs[i];
                bool is_due = attrs->turn == 0 || attrs->turn == counters->turn;

                if (group_set->groups[i] && attrs->scope == scope && (is_due || !on))
                        group_switch(group_set->groups[i], on);
        }
}

/* The process is on for longer than the whole, so that its children's part is never too large. */
static void counters_switch(struct counters *counters, size_t first_group_set, bool on)
{
        static const enum scope order[2][3] = {
                { SCOPE_THREAD, SCOPE_TARGET, SCOPE_PROCESS },
                { SCOPE_PROCESS, SCOPE_TARGET, SCOPE_THREAD },
        };

        for (size_t i = first_group_set; i < counters->group_sets.n_group_sets; i++)
                for (size_t k = 0; k < ARRAY_SIZE(order[on]); k++)
                        group_set_switch(counters, counters->group_sets.group_sets[i], order[on][k],
                                         on);
}

void counters_enable(struct counters *counters, bool at_exec)
{
        tool_events_read(counters);
        counters->on = true;
        counters->read_ns = counters->complete_ns = monotonic_ns();
        if (!at_exec)
                counters_switch(counters, 0, true);
}

void counters_disable(struct counters *counters)
{
        tool_events_read(counters);
        counters->on = false;
        counters_switch(counters, 0, false);
}

void counters_next_turn(struct counters *counters)
{
        const struct plan *plan = counters->source.plan;
        unsigned turns[] = { counters->turn, counters->turn % plan->n_turns + 1 };

        for (size_t i = 0; i < counters->group_sets.n_group_sets; i++) {
                struct group_set *group_set = counters->group_sets.group_sets[i];

                for (size_t on = 0; group_set->broken_ns == 0 && on < 2; on++)
                        for (size_t k = 0; k < plan->n_attrs; k++)
                                if (group_set->groups[k] && plan->attrs[k].turn == turns[on])
                                        group_switch(group_set->groups[k], on);
        }
        counters->turn = turns[1];
}

/* Marks the group set's cells as counted, and as having missed so much. */
static void counters_cover(struct counters *counters, const struct group_set *group_set,
                           uint64_t missed_ns)
{
        const struct plan *plan = counters->source.plan;

        for (size_t i = 0; group_set->kind != GROUP_SET_THREAD && i < plan->n_attrs; i++) {
                const struct group_attrs *attrs = &plan->attrs[i];

                for (size_t k = 0; group_set->groups[i] && k < attrs->n_members; k++) {
                        size_t event = attrs->members[k].event;
                        if (event == NO_EVENT)
                                continue;

                        struct reading *reading =
                                attrs->scope == SCOPE_PROCESS
                                        ? &counters->own[event]
                                        : &counters->readings[event * counters->n_rows +
                                                              group_set->row];
                        reading->best = QUALITY_EXACT;
                        reading->missed_ns += missed_ns;
                }
        }
}

int counters_add(struct counters *counters, struct group_set *group_set)
{
        if (counters->cpus)
                for (group_set->row = 0; counters->cpus[group_set->row] != group_set->id;)
                        group_set->row++;

        int r = group_set_list_add(&counters->group_sets, group_set);
        if (r < 0)
                return r;

        counters_cover(counters, group_set, 0);
        if (counters->on)
                counters_switch(counters, counters->group_sets.n_group_sets - 1, true);
        return 0;
}

int counters_add_all(struct counters *counters, struct group_set_list *list, struct error *err)
{
        for (size_t i = 0; i < list->n_group_sets; i++)
                if (counters_add(counters, steal(list->group_sets[i])) < 0)
                        return error_no_memory(err);
        group_set_list_clear(list);
        return 0;
}

bool counters_main_has_ended(const struct counters *counters, pid_t tid)
{
        if (!counters->execs || tid != counters->execs->main_tid)
                return false;
        exec_watch_read(counters->execs);
        return counters->execs->main_has_ended;
}

static void counters_note_hole(struct counters *counters, const struct hole *hole)
{
        for (size_t i = 0; i < counters->n_holes; i++) {
                struct hole *known = &counters->holes[i];

                if (known->cpu == hole->cpu && known->cause == hole->cause &&
                    known->to_ns >= hole->from_ns) {
                        known->to_ns = MAX(known->to_ns, hole->to_ns);
                        return;
                }
        }

        /* Without memory the counts are still marked partial. */
        struct hole *added = ARRAY_APPEND(counters->holes, counters->n_holes);
        if (added)
                *added = *hole;
}

static void counters_forget_holes(struct counters *counters)
{
        size_t n_kept = 0;

        for (size_t i = 0; i < counters->n_holes; i++)
                if (counters->holes[i].to_ns + HOLE_MEMORY_NS > counters->read_ns)
                        counters->holes[n_kept++] = counters->holes[i];
        counters->n_holes = n_kept;
}

/* Says whether the read was complete. */
static bool counters_read_group_set(struct counters *counters, struct group_set *group_set,
                                    uint64_t now_ns)
{
        bool is_thread = group_set->kind == GROUP_SET_THREAD;
        struct group_set_pass pass = {
                .readings = is_thread ? group_set->readings : counters->readings + group_set->row,
                .stride = is_thread ? 1 : counters->n_rows,
                .own = counters->own,
                .from_ns = counters->read_ns,
                .to_ns = now_ns,
                .impatient = counters->read_ns - counters->complete_ns > PATIENCE_NS,
        };

        group_set_read(group_set, &pass);
        if (group_set->broken_ns == 0 && !pass.failed)
                return !pass.incomplete;

        struct hole hole = {
                .from_ns = group_set->broken_ns ?: pass.from_ns,
                .to_ns = now_ns,
                .cause = group_set->broken_ns ? GAP_CPU_OFFLINE : GAP_COUNTER_LOST,
                .cpu = counters->cpus ? group_set->id : -1,
        };
        if (!is_thread)
                counters_note_hole(counters, &hole);

        /* A thread that holds the counters would not know that they have been off. */
        if (counters->source.plan->target == TARGET_SELF)
                return !pass.incomplete;

        /* A pinned group that has lost its counter stays off until it is asked again. */
        for (enum scope scope = SCOPE_TARGET; counters->on && scope <= SCOPE_THREAD; scope++)
                group_set_switch(counters, group_set, scope, true);
        return !pass.incomplete;
}

int counters_read_as_of(struct counters *counters, uint64_t now_ns)
{
        bool complete = true;

        counters_forget_holes(counters);
        for (size_t i = 0; i < counters->group_sets.n_group_sets; i++)
                complete &= counters_read_group_set(counters, counters->group_sets.group_sets[i],
                                                    now_ns);

        tool_events_read(counters);
        counters->read_ns = now_ns;
        if (!complete)
                return -EAGAIN;
        counters->complete_ns = now_ns;
        return 0;
}

int counters_read(struct counters *counters)
{
        int r = counters_read_as_of(counters, monotonic_ns());

        counters->read_done_ns = monotonic_ns();
        return r;
}

struct group_set *counters_remove(struct counters *counters, size_t index)
{
        struct group_set_list *list = &counters->group_sets;
        struct group_set *group_set = list->group_sets[index];

        counters_read_group_set(counters, group_set, monotonic_ns());
        counters->timing.generation++;
        list->group_sets[index] = list->group_sets[--list->n_group_sets];
        return group_set;
}

int counters_fill_vacancy(struct counters *counters, struct group_set *group_set,
                          uint64_t vacant_ns, struct group_set_list *replaced)
{
        int r = counters_add(counters, group_set);
        if (r < 0)
                return r;

        for (size_t i = 0; i + 1 < counters->group_sets.n_group_sets; i++) {
                const struct group_set *old = counters->group_sets.group_sets[i];

                if (old->kind == GROUP_SET_CPU && old->id == group_set->id)
                        return group_set_list_add(replaced, counters_remove(counters, i));
        }

        /* It was offline from the start, and came up at some time since it was last looked for. */
        struct hole hole = { vacant_ns, monotonic_ns(), GAP_CPU_OFFLINE, group_set->id };
        counters_note_hole(counters, &hole);
        counters_cover(counters, group_set, hole.to_ns - hole.from_ns);
        return 0;
}

size_t counters_descriptors(const struct counters *counters, int *ret)
{
        size_t n = 0;

        for (size_t i = 0; i < counters->group_sets.n_group_sets; i++) {
                for (size_t k = 0; k < counters->source.plan->n_attrs; k++) {
                        const struct group *group = counters->group_sets.group_sets[i]->groups[k];

                        for (size_t m = 0; group && m < group->attrs->n_members; m++, n++)
                                if (ret)
                                        ret[n] = group->members[m].fd;
                }
        }
        return n;
}
