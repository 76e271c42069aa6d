#include "daemon/plan/arrange.h"

/* The work on one PMU. */
struct packing {
        struct plan *plan;
        const struct pmu *pmu;
        /* Some rows take a second counter for each event. */
        unsigned n_copies;
        bool per_thread;
        bool has_watchdog;
        struct trial trial;
        /* The trial stands for a bin that has an IBS event too. */
        bool has_ibs;
        /* By group. Each bin, counted from 1, fits on the PMU. 0: the group is not in one. */
        unsigned *bins;
        unsigned n_bins;
        /* Some group does not fit even in a bin of its own. */
        bool overflows;
};

void plan_drop_empty_groups(struct plan *plan)
{
        size_t n_kept = 0;

        for (size_t i = 0; i < plan->n_groups; i++) {
                if (plan->groups[i].n_members > 0)
                        plan->groups[n_kept++] = plan->groups[i];
                else
                        free(plan->groups[i].members);
        }
        plan->n_groups = n_kept;
}

/* Such a group keeps to itself, and is never rotated out. */
static bool group_is_fixed(const struct plan_group *group)
{
        return group->pinned || group->sampled;
}

static unsigned packing_n_copies(const struct packing *packing, const struct plan_group *group)
{
        return group->sampled ? 1U + plan_group_has_twin(packing->plan, group) + packing->per_thread
                              : packing->n_copies;
}

/* A sampled event's second copy is its twin, which only counts. */
static struct encoding member_copy(const struct plan_member *member, unsigned copy)
{
        struct encoding encoding = *member->encoding;

        if (copy > 0)
                encoding.attr.precise_ip = 0;
        return encoding;
}

/* 1 if it fits beside what the trial holds, 0 if not. */
static int packing_try_counter(struct packing *packing, const struct encoding *encoding)
{
        /* A top-down event takes no counter, and would open only if slots led the trial. */
        if (encoding->pmu != packing->pmu || encoding->fixed_counter >= FIXED_TOPDOWN)
                return 1;

        if (attr_goes_to_ibs(&encoding->attr, encoding->pmu)) {
                bool is_free = !packing->has_ibs;

                packing->has_ibs = true;
                return is_free;
        }

        int r = trial_add(&packing->trial, &encoding->attr);
        return r == -EINVAL || r == -ENOSPC ? 0 : r ?: 1;
}

static int packing_try(struct packing *packing, const struct plan_group *group)
{
        int r = 1;

        for (unsigned copy = 0; copy < packing_n_copies(packing, group); copy++) {
                for (size_t i = 0; r > 0 && i < group->n_members; i++) {
                        struct encoding encoding = member_copy(&group->members[i], copy);

                        r = packing_try_counter(packing, &encoding);
                }
        }
        return r;
}

/* Begins a bin with the group, and then whatever is on the PMU in every turn. */
static int packing_open_bin(struct packing *packing, const struct plan_group *first)
{
        const struct plan *plan = packing->plan;

        trial_clear(&packing->trial);
        packing->has_ibs = false;
        packing->n_bins++;

        int r = first ? packing_try(packing, first) : 1;
        for (size_t i = 0; r > 0 && i < plan->n_groups; i++)
                if (plan->groups[i].pmu == packing->pmu && group_is_fixed(&plan->groups[i]))
                        r = packing_try(packing, &plan->groups[i]);

        if (r > 0 && packing->has_watchdog)
                r = trial_add_watchdog(&packing->trial, packing->pmu) != -EINVAL;
        packing->overflows |= r == 0;
        return r;
}

static int packing_fill_bins(struct packing *packing)
{
        const struct plan *plan = packing->plan;
        bool limited = !packing->pmu->unlimited;
        int has_room = 0;

        for (size_t i = 0; i < plan->n_groups; i++) {
                const struct plan_group *group = &plan->groups[i];
                if (group->pmu != packing->pmu || group_is_fixed(group))
                        continue;

                if (!limited)
                        packing->n_bins = 1;
                else if (!has_room || (has_room = packing_try(packing, group)) == 0)
                        has_room = packing_open_bin(packing, group);
                if (has_room < 0)
                        return has_room;
                packing->bins[i] = packing->n_bins;
        }
        return limited && packing->n_bins == 0 ? packing_open_bin(packing, NULL) : 0;
}

/*
 * A group is read with one call, but counts only while all of it has counters. Were the PMU's
 * events one group, a single counter that is pinned from outside could stop them all. So they stay
 * apart, except in a thread that reads them itself and leaves half of the counters free, or that
 * rotates them itself: the time that it takes to switch many groups would pass for time at work.
 */
static bool packing_merges(const struct packing *packing, bool rotates)
{
        const struct plan *plan = packing->plan;
        struct load load = { 0 };

        /* AMD's uncore drivers open a group of any size, and never run one that is too large. */
        if (packing->pmu->unlimited)
                return packing->pmu->kind != PMU_UNCORE;

        const struct demand *demand = &plan->demands[plan->n_demands - 1];
        load_add(&load, demand);
        bool is_small = !demand->whole && 2 * load_size(&load) <= packing->pmu->n_programmable;
        return plan->target == TARGET_SELF && (is_small || rotates);
}

/* Makes one group of each turn. */
static int packing_merge(const struct packing *packing)
{
        struct plan *plan = packing->plan;
        struct plan_group *head = NULL;

        for (size_t i = 0; i < plan->n_groups; i++) {
                struct plan_group *group = &plan->groups[i];

                if (packing->bins[i] == 0)
                        continue;
                if (!head || head->turn != group->turn) {
                        head = group;
                        continue;
                }
                for (size_t k = 0; k < group->n_members; k++) {
                        struct plan_member *member = ARRAY_APPEND(head->members, head->n_members);
                        if (!member)
                                return -ENOMEM;
                        *member = group->members[k];
                }
                group->n_members = 0;
        }
        return 0;
}

static void packing_take_turns(const struct packing *packing)
{
        struct plan *plan = packing->plan;

        for (size_t i = 0; i < plan->n_groups; i++)
                if (packing->bins[i] > 0)
                        plan->groups[i].turn = packing->bins[i];
        plan->n_turns = MAX(plan->n_turns, packing->n_bins);
}

static int packing_refuse(const struct packing *packing, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer split = { 0 };
        const struct plan *plan = packing->plan;
        unsigned bin = 1;

        for (size_t i = 0; i < plan->n_groups; i++) {
                for (size_t k = 0; packing->bins[i] > 0 && k < plan->groups[i].n_members; k++) {
                        if (split.size > 0)
                                buffer_add_text(&split, packing->bins[i] > bin ? "; then " : ",");
                        bin = packing->bins[i];
                        buffer_add_text(&split,
                                        plan->list.events[plan->groups[i].members[k].event].name);
                }
        }

        if (packing->overflows || !split.data)
                error_hint(err, "Use smaller groups, fewer pinned or sampled events, or fit "
                                "'multiplex'.");
        else
                error_hint(err, "Use fit 'multiplex' or 'rotate', or split them over %u runs: %s.",
                           packing->n_bins, split.data);
        return error_set(
                err, ERROR_UNSUPPORTED, "the events do not all fit on PMU '%s' at once%s",
                packing->pmu->name,
                packing->n_copies > 1 ? " (rows for threads, children or cgroups take more)" : "");
}

static void packing_expect_scaling(const struct packing *packing, bool rotates)
{
        struct plan *plan = packing->plan;

        for (size_t g = 0; g < plan->n_groups; g++) {
                const struct plan_group *group = &plan->groups[g];

                if (group->pmu != packing->pmu || group->pinned || (rotates && group->sampled))
                        continue;

                for (size_t i = 0; i < group->n_members; i++) {
                        struct plan_event *event = &plan->events[group->members[i].event];

                        event->quality = MAX(event->quality, QUALITY_SCALED);
                }
        }
}

static int packing_add_needs(struct packing *packing, struct demand *demand,
                             const struct plan_group *group)
{
        int r = 0;

        for (unsigned copy = 0; copy < packing_n_copies(packing, group); copy++) {
                for (size_t i = 0; r >= 0 && i < group->n_members; i++) {
                        struct encoding encoding = member_copy(&group->members[i], copy);

                        if (encoding.pmu == packing->pmu)
                                r = demand_add(demand, &encoding, &packing->trial);
                }
        }
        return r;
}

static int packing_add_demand(struct packing *packing, const struct machine *machine, bool fits)
{
        struct plan *plan = packing->plan;
        const struct pmu *pmu = packing->pmu;

        struct demand *demand = ARRAY_APPEND(plan->demands, plan->n_demands);
        if (!demand)
                return -ENOMEM;

        demand->pmu = pmu->type;
        demand->whole = !fits || pmu->n_programmable == 0;
        if (packing->has_watchdog)
                demand_add_watchdog(demand, pmu);

        int r = machine_pmu_cpus(machine, pmu, &demand->cpus);
        if (!plan_is_for_task(plan))
                cpuset_intersect(&demand->cpus, &plan->cpus);
        for (size_t i = 0; r >= 0 && !demand->whole && i < plan->n_groups; i++)
                r = packing_add_needs(packing, demand, &plan->groups[i]);
        return r;
}

static int packing_run(struct packing *packing, const struct machine *machine, enum fit fit,
                       struct error *err)
{
        int r = packing->pmu->unlimited ? 0
                                        : trial_place(&packing->trial.place, machine, packing->pmu,
                                                      &packing->plan->cpus);
        if (r >= 0)
                r = packing_fill_bins(packing);
        trial_clear(&packing->trial);

        bool fits = packing->n_bins <= 1 && !packing->overflows;
        bool rotates = packing->n_bins > 1 && fit == FIT_ROTATE && packing->pmu->kind == PMU_CORE;
        if (r >= 0 && !fits && fit == FIT_EXACT)
                return packing_refuse(packing, err);
        if (!fits)
                packing_expect_scaling(packing, rotates);

        if (r >= 0 && !packing->pmu->unlimited)
                r = packing_add_demand(packing, machine, fits);
        if (r >= 0 && rotates)
                packing_take_turns(packing);
        if (r >= 0 && packing_merges(packing, rotates))
                r = packing_merge(packing);
        if (r < 0)
                return error_set(err, r == -EMFILE ? ERROR_LIMIT : ERROR_INTERNAL,
                                 "cannot try the events on PMU '%s': %s", packing->pmu->name,
                                 strerror(-r));
        return 0;
}

static bool plan_uses_pmu(const struct plan *plan, const struct pmu *pmu)
{
        for (size_t i = 0; i < plan->n_groups; i++)
                if (plan->groups[i].pmu == pmu)
                        return true;
        return false;
}

/* Intel's top-down events count only where slots leads, so other groups must join theirs. */
static void plan_put_slots_first(struct plan *plan)
{
        for (size_t i = 1; i < plan->n_groups; i++) {
                struct plan_group group = plan->groups[i];

                if (group.members[0].encoding->fixed_counter != FIXED_SLOTS)
                        continue;
                memmove(plan->groups + 1, plan->groups, i * sizeof(group));
                plan->groups[0] = group;
        }
}

int plan_pack(struct plan *plan, const struct machine *machine, const struct config *config,
              struct place place, struct error *err)
{
        const struct target *target = &config->target;

        plan_put_slots_first(plan);
        for (const struct pmu *pmu = machine->pmus; pmu < machine->pmus + machine->n_pmus; pmu++) {
                if (!plan_uses_pmu(plan, pmu))
                        continue;

                CLEANUP(free) unsigned *bins = calloc(plan->n_groups, sizeof(*bins));
                if (!bins)
                        return error_no_memory(err);

                struct packing packing = {
                        .plan = plan,
                        .pmu = pmu,
                        .n_copies = 1U + target->per_thread + plan->splits_children +
                                    target_cgroup_levels(target),
                        .per_thread = target->per_thread,
                        .has_watchdog = pmu->kind == PMU_CORE && machine_has_watchdog(machine),
                        .trial = { .kernel = machine->kernel, .place = place },
                        .bins = bins,
                };
                int r = packing_run(&packing, machine, config->fit, err);
                if (r < 0)
                        return r;
                plan_drop_empty_groups(plan);
        }
        return 0;
}
