#include "daemon/pmu/counters.h"

#include "daemon/pmu/rings.h"

/* Every run that shares the counters looks at the holes once a second. */
#define HOLE_MEMORY_NS (10 * NS_PER_S)
/* A group that stays unreadable for longer has failed. */
#define PATIENCE_NS (500 * NS_PER_MS)

struct counters *counters_new(const struct site_source *source)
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
                if (plan->events[i / counters->n_rows].quality == QUALITY_UNSUPPORTED)
                        counters->readings[i].best = QUALITY_UNSUPPORTED;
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

        site_list_clear(&counters->sites);
        exec_watch_free(counters->execs);
        rings_free(counters->source.rings);
        close_cleanup(&counters->source.cgroup_fd);
        free(counters->cpus);
        free(counters->readings);
        free(counters->own);
        free(counters->holes);
        free(counters);
}

static int open_cpu(const struct counters *counters, enum site_kind kind, int cpu,
                    const struct cpuset *pmu_cpus, struct site_list *list, struct error *err)
{
        CLEANUP(site_free) struct site *site = NULL;
        struct error cause = { 0 };

        int r = site_open(&site, &counters->source, kind, cpu, pmu_cpus, 0, &cause);
        if (r == -ENODEV)
                return 0;
        if (r < 0) {
                *err = cause;
                return r;
        }

        /* An empty site still says that its CPU has been seen to. */
        if (site->n_descriptors == 0 && kind == SITE_UNCORE)
                return 0;
        return site_list_add(list, steal(site)) < 0 ? error_no_memory(err) : 0;
}

int counters_open_cpus(const struct counters *counters, const struct cpuset *cpus, bool uncore,
                       struct site_list *ret, struct error *err)
{
        const struct machine *machine = counters->source.machine;
        const struct plan *plan = counters->source.plan;
        struct cpuset online;

        int r = machine_online_cpus(machine, &online);
        if (r >= 0 && !cpuset_overlaps(&online, cpus))
                return 0;

        CLEANUP(free) struct cpuset *pmu_cpus = calloc(plan->n_blueprints + 1, sizeof(*pmu_cpus));
        if (!pmu_cpus)
                return error_no_memory(err);

        for (size_t i = 0; r >= 0 && i < plan->n_blueprints; i++) {
                pmu_cpus[i] = online;
                if (plan->blueprints[i].pmu)
                        r = machine_pmu_cpus(machine, plan->blueprints[i].pmu, &pmu_cpus[i]);
        }
        if (r < 0)
                return error_set(err, r == -EMFILE ? ERROR_LIMIT : ERROR_INTERNAL,
                                 "cannot tell which CPUs are online: %s", strerror(-r));

        cpuset_intersect(&online, cpus);
        CPUSET_FOREACH(cpu, &online) {
                r = open_cpu(counters, SITE_CPU, cpu, pmu_cpus, ret, err);
                if (r >= 0 && uncore)
                        r = open_cpu(counters, SITE_UNCORE, cpu, pmu_cpus, ret, err);
                if (r < 0)
                        return r;
        }
        return 0;
}

void counters_vacant_cpus(const struct counters *counters, struct cpuset *ret)
{
        struct cpuset served = { 0 };

        for (size_t i = 0; i < counters->sites.n_sites; i++) {
                const struct site *site = counters->sites.sites[i];

                if (site->kind == SITE_CPU && site->broken_ns == 0)
                        cpuset_add(&served, site->id);
        }
        *ret = counters->source.plan->cpus;
        cpuset_subtract(ret, &served);
}

static void site_switch(const struct counters *counters, struct site *site, enum scope scope,
                        bool on)
{
        const struct plan *plan = counters->source.plan;

        for (size_t n = 0; site->broken_ns == 0 && n < plan->n_blueprints; n++) {
                /* A timebase goes on last and off first, to keep its deltas within the totals. */
                size_t i = on || !plan_records(plan) ? n : plan->n_blueprints - 1 - n;
                const struct blueprint *blueprint = &plan->blueprints[i];
                bool is_due = blueprint->turn == 0 || blueprint->turn == counters->turn;

                if (site->groups[i] && blueprint->scope == scope && (is_due || !on))
                        group_switch(site->groups[i], on);
        }
}

/* The process is on for longer than the whole, so that its children's part is never too large. */
static void counters_switch(struct counters *counters, size_t first_site, bool on)
{
        static const enum scope order[2][3] = {
                { SCOPE_THREAD, SCOPE_TARGET, SCOPE_PROCESS },
                { SCOPE_PROCESS, SCOPE_TARGET, SCOPE_THREAD },
        };

        for (size_t i = first_site; i < counters->sites.n_sites; i++)
                for (size_t k = 0; k < ARRAY_SIZE(order[on]); k++)
                        site_switch(counters, counters->sites.sites[i], order[on][k], on);
}

void counters_enable(struct counters *counters, bool at_exec)
{
        counters->on = true;
        counters->read_ns = counters->complete_ns = monotonic_ns();
        if (!at_exec)
                counters_switch(counters, 0, true);
}

void counters_disable(struct counters *counters)
{
        counters->on = false;
        counters_switch(counters, 0, false);
}

void counters_next_turn(struct counters *counters)
{
        const struct plan *plan = counters->source.plan;
        unsigned turns[] = { counters->turn, counters->turn % plan->n_turns + 1 };

        for (size_t i = 0; i < counters->sites.n_sites; i++) {
                struct site *site = counters->sites.sites[i];

                for (size_t on = 0; site->broken_ns == 0 && on < 2; on++)
                        for (size_t k = 0; k < plan->n_blueprints; k++)
                                if (site->groups[k] && plan->blueprints[k].turn == turns[on])
                                        group_switch(site->groups[k], on);
        }
        counters->turn = turns[1];
}

/* Marks the site's cells as counted, and as having missed so much. */
static void counters_cover(struct counters *counters, const struct site *site, uint64_t missed_ns)
{
        const struct plan *plan = counters->source.plan;

        for (size_t i = 0; site->kind != SITE_THREAD && i < plan->n_blueprints; i++) {
                const struct blueprint *blueprint = &plan->blueprints[i];

                for (size_t k = 0; site->groups[i] && k < blueprint->n_members; k++) {
                        size_t event = blueprint->members[k].event;
                        if (event == NO_EVENT)
                                continue;

                        struct reading *reading =
                                blueprint->scope == SCOPE_PROCESS
                                        ? &counters->own[event]
                                        : &counters->readings[event * counters->n_rows + site->row];
                        reading->best = QUALITY_EXACT;
                        reading->missed_ns += missed_ns;
                }
        }
}

int counters_add(struct counters *counters, struct site *site)
{
        if (counters->cpus)
                for (site->row = 0; counters->cpus[site->row] != site->id;)
                        site->row++;

        int r = site_list_add(&counters->sites, site);
        if (r < 0)
                return r;

        counters_cover(counters, site, 0);
        if (counters->on)
                counters_switch(counters, counters->sites.n_sites - 1, true);
        return 0;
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
static bool counters_read_site(struct counters *counters, struct site *site, uint64_t now_ns)
{
        bool is_thread = site->kind == SITE_THREAD;
        struct site_pass pass = {
                .readings = is_thread ? site->readings : counters->readings + site->row,
                .stride = is_thread ? 1 : counters->n_rows,
                .own = counters->own,
                .from_ns = counters->read_ns,
                .to_ns = now_ns,
                .impatient = counters->read_ns - counters->complete_ns > PATIENCE_NS,
        };

        site_read(site, &pass);
        if (site->broken_ns == 0 && !pass.failed)
                return !pass.incomplete;

        struct hole hole = {
                .from_ns = site->broken_ns ?: pass.from_ns,
                .to_ns = now_ns,
                .cause = site->broken_ns ? GAP_CPU_OFFLINE : GAP_COUNTER_LOST,
                .cpu = counters->cpus ? site->id : -1,
        };
        if (!is_thread)
                counters_note_hole(counters, &hole);

        /* A thread that holds the counters would not know that they have been off. */
        if (counters->source.plan->target == TARGET_SELF)
                return !pass.incomplete;

        /* A pinned group that has lost its counter stays off until it is asked again. */
        for (enum scope scope = SCOPE_TARGET; counters->on && scope <= SCOPE_THREAD; scope++)
                site_switch(counters, site, scope, true);
        return !pass.incomplete;
}

int counters_read(struct counters *counters)
{
        uint64_t now_ns = monotonic_ns();
        bool complete = true;

        counters_forget_holes(counters);
        for (size_t i = 0; i < counters->sites.n_sites; i++)
                complete &= counters_read_site(counters, counters->sites.sites[i], now_ns);

        counters->read_ns = now_ns;
        if (!complete)
                return -EAGAIN;
        counters->complete_ns = now_ns;
        return 0;
}

struct site *counters_remove(struct counters *counters, size_t index)
{
        struct site_list *list = &counters->sites;
        struct site *site = list->sites[index];

        counters_read_site(counters, site, monotonic_ns());
        list->sites[index] = list->sites[--list->n_sites];
        return site;
}

int counters_fill_vacancy(struct counters *counters, struct site *site, uint64_t vacant_ns,
                          struct site_list *replaced)
{
        int r = counters_add(counters, site);
        if (r < 0)
                return r;

        for (size_t i = 0; i + 1 < counters->sites.n_sites; i++) {
                const struct site *old = counters->sites.sites[i];

                if (old->kind == SITE_CPU && old->id == site->id)
                        return site_list_add(replaced, counters_remove(counters, i));
        }

        /* It was offline from the start, and came up at some time since it was last looked for. */
        struct hole hole = { vacant_ns, monotonic_ns(), GAP_CPU_OFFLINE, site->id };
        counters_note_hole(counters, &hole);
        counters_cover(counters, site, hole.to_ns - hole.from_ns);
        return 0;
}

size_t counters_n_descriptors(const struct counters *counters)
{
        size_t n = 0;

        for (size_t i = 0; i < counters->sites.n_sites; i++)
                n += counters->sites.sites[i]->n_descriptors;
        return n;
}

int *counters_descriptors(const struct counters *counters)
{
        const struct plan *plan = counters->source.plan;
        int *fds = calloc(counters_n_descriptors(counters) + 1, sizeof(*fds));
        size_t n = 0;

        for (size_t i = 0; fds && i < counters->sites.n_sites; i++) {
                for (size_t k = 0; k < plan->n_blueprints; k++) {
                        const struct group *group = counters->sites.sites[i]->groups[k];

                        for (size_t m = 0; group && m < group->blueprint->n_members; m++)
                                fds[n++] = group->members[m].fd;
                }
        }
        return fds;
}
