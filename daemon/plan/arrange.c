/*
 * Puts a plan's events into groups.
 *
 * Each event, or each {group} of them, first becomes one group on each PMU that counts it. Those
 * are tried out, and lose the events that the kernel refuses. pack.c then fits them together.
 */
#include "daemon/plan/arrange.h"
#include "daemon/plan/group_attrs.h"
#include "daemon/plan/profile.h"
#include "daemon/plan/sampled.h"

static int plan_give_up_event(struct plan *plan, size_t event, const char *reason,
                              struct error *err)
{
        plan->events[event].quality = QUALITY_UNSUPPORTED;
        return string_set(&plan->events[event].reason, reason) < 0 ? error_no_memory(err) : 0;
}

static bool plan_has_given_up(const struct plan *plan, size_t event)
{
        return plan->events[event].quality >= QUALITY_NOT_COUNTED;
}

static bool event_is_of_kind(const struct pmu_event *event, enum pmu_kind kind)
{
        return event->n_encodings > 0 && event->encodings[0].pmu->kind == kind;
}

static bool plan_event_is_sampled(const struct plan *plan, size_t event)
{
        return event_request_is_sampled(&plan->events[event].request);
}

static bool event_is_precise_on_x86(const struct pmu_event *event)
{
        const struct encoding *encoding = event->encodings;

        return event_is_of_kind(event, PMU_CORE) && encoding->attr.precise_ip > 0 &&
               (encoding->pmu->design == DESIGN_INTEL || encoding->pmu->design == DESIGN_AMD);
}

static bool plan_has_time(const struct plan *plan, size_t event)
{
        return !plan_event_is_sampled(plan, event) && plan->target != TARGET_SELF &&
               (plan->target != TARGET_TID || plan->list.events[event].tool == TOOL_DURATION);
}

/* Gives up what cannot count at this kind of target, whatever the kernel would say. */
static int plan_screen_events(struct plan *plan, struct error *err)
{
        int r = 0;

        for (size_t i = 0; r >= 0 && i < plan->list.n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];

                if (event->unsupported)
                        r = plan_give_up_event(plan, i, event->unsupported, err);
                else if (event_is_of_kind(event, PMU_UNCORE) && plan->target != TARGET_CPUS)
                        r = plan_give_up_event(
                                plan, i, "an uncore PMU counts for CPUs, not for a task or cgroup",
                                err);
                else if (event->tool != TOOL_NONE && !plan_has_time(plan, i))
                        r = plan_give_up_event(
                                plan, i, "it cannot be sampled, or counted for a single thread",
                                err);
                /* A self target's totals come from twins that only count. */
                else if (event->needs_precision &&
                         (!plan_event_is_sampled(plan, i) || plan->target == TARGET_SELF))
                        r = plan_give_up_event(plan, i, "it counts only while it is recorded", err);
                else if (event_is_precise_on_x86(event) && !plan_event_is_sampled(plan, i))
                        r = plan_give_up_event(
                                plan, i, "only samples can be precise: record it, or drop the p",
                                err);
        }
        return r;
}

/* KVM then lends the PMU to guests, and starts none while some event would count in them. */
static bool kernel_lends_pmu(struct kernel *kernel, const struct pmu *pmu)
{
        CLEANUP(free) char *text = NULL;

        kernel_read_text(kernel, &text, "/sys/module/kvm_%s/parameters/enable_mediated_pmu",
                         pmu->design == DESIGN_AMD ? "amd" : "intel");
        return string_equal(text, "Y");
}

static void plan_exclude_guests(struct plan *plan, const struct machine *machine)
{
        if (machine->n_core_pmus == 0 || !kernel_lends_pmu(machine->kernel, machine->pmus))
                return;

        for (size_t i = 0; i < plan->list.n_events; i++) {
                for (size_t k = 0; k < plan->list.events[i].n_encodings; k++) {
                        struct encoding *encoding = &plan->list.events[i].encodings[k];

                        if (encoding->pmu->kind == PMU_CORE && !encoding->attr.exclude_host &&
                            !attr_goes_to_ibs(&encoding->attr, encoding->pmu))
                                encoding->attr.exclude_guest = 1;
                }
        }
}

/* The events that must be read together. */
struct event_set {
        size_t events[LIMIT_EVENTS];
        size_t n_events;
};

static void set_gather(struct event_set *set, const struct plan *plan, size_t first, bool *taken)
{
        unsigned group = plan_event_is_sampled(plan, first) ? 0 : plan->list.events[first].group;

        set->n_events = 0;
        for (size_t i = first; i < plan->list.n_events; i++) {
                bool belongs = i == first || (group != 0 && plan->list.events[i].group == group &&
                                              !plan_event_is_sampled(plan, i));

                if (belongs && !plan_has_given_up(plan, i)) {
                        set->events[set->n_events++] = i;
                        taken[i] = true;
                }
        }
}

static int group_add_member(struct plan_group *group, size_t event, const struct encoding *encoding)
{
        struct plan_member *member = ARRAY_APPEND(group->members, group->n_members);
        if (!member)
                return -ENOMEM;

        *member = (struct plan_member){ .event = event, .encoding = encoding };
        group->pinned |= encoding->attr.pinned;
        return 0;
}

/* The PMU's own events come first, so that one of them leads. Software events may join any. */
static int plan_add_group(struct plan *plan, const struct event_set *set, const struct pmu *pmu,
                          struct error *err)
{
        struct plan_group *group = ARRAY_APPEND(plan->groups, plan->n_groups);
        if (!group)
                return error_no_memory(err);

        group->pmu = pmu;
        group->sampled = plan_event_is_sampled(plan, set->events[0]);
        for (size_t i = 0; i < set->n_events; i++) {
                const struct encoding *own =
                        event_encoding_for(&plan->list.events[set->events[i]], pmu);

                if (own && group_add_member(group, set->events[i], own) < 0)
                        return error_no_memory(err);
        }

        for (size_t i = 0; i < set->n_events; i++) {
                const struct pmu_event *event = &plan->list.events[set->events[i]];

                if (pmu->kind == PMU_UNCORE && !event_is_of_kind(event, PMU_UNCORE)) {
                        error_hint(err, "Take it out of the braces.");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "'%s' cannot be in a group with events of '%s'",
                                         event->name, pmu->name);
                }
                if (event_is_of_kind(event, PMU_SOFTWARE) && event->encodings[0].pmu != pmu &&
                    group_add_member(group, set->events[i], &event->encodings[0]) < 0)
                        return error_no_memory(err);
        }
        return 0;
}

static int plan_add_set(struct plan *plan, const struct machine *machine,
                        const struct event_set *set, struct error *err)
{
        size_t n_before = plan->n_groups;

        for (const struct pmu *pmu = machine->pmus; pmu < machine->pmus + machine->n_pmus; pmu++) {
                bool needed = false;

                for (size_t i = 0; pmu->kind != PMU_SOFTWARE && i < set->n_events; i++)
                        needed |=
                                event_encoding_for(&plan->list.events[set->events[i]], pmu) != NULL;

                int r = needed ? plan_add_group(plan, set, pmu, err) : 0;
                if (r < 0)
                        return r;
        }
        if (plan->n_groups > n_before)
                return 0;
        return plan_add_group(plan, set, plan->list.events[set->events[0]].encodings[0].pmu, err);
}

static int plan_add_sets(struct plan *plan, const struct machine *machine, struct error *err)
{
        bool taken[LIMIT_EVENTS] = { 0 };
        struct event_set set;

        for (size_t i = 0; i < plan->list.n_events; i++) {
                if (taken[i] || plan_has_given_up(plan, i))
                        continue;

                set_gather(&set, plan, i, taken);
                int r = set.n_events > 0 ? plan_add_set(plan, machine, &set, err) : 0;
                if (r < 0)
                        return r;
        }
        return 0;
}

static int plan_try_member(struct plan *plan, const struct machine *machine, struct trial *trial,
                           const struct plan_member *member, struct error *err)
{
        const struct pmu_event *event = &plan->list.events[member->event];
        struct perf_event_attr *attr = &event->encodings[member->encoding - event->encodings].attr;
        struct error cause = { 0 };

        int r = trial_add(trial, attr);
        attr->exclude_guest |= trial->excludes_guest;
        /* Slots may be free by the start, or be held by the very run that is being recovered. */
        if (r >= 0 || (r == -ENOSPC && attr->type == PERF_TYPE_BREAKPOINT))
                return 0;

        if (r == -EINVAL && trial->n_fds > 0 &&
            trial_alone(machine->kernel, trial->place, attr) >= 0) {
                error_hint(err, "Split the group before that event.");
                return error_set(err, ERROR_UNSUPPORTED,
                                 "'%s' does not fit on the PMU beside the %zu before it in its "
                                 "group",
                                 event->name, trial->n_fds);
        }

        r = event_explain_failure(machine, event, member->encoding, trial->place, r, &cause);
        if (cause.kind == ERROR_UNSUPPORTED)
                return plan_give_up_event(plan, member->event, cause.message, err);
        *err = cause;
        return r;
}

static int plan_try_group(struct plan *plan, const struct machine *machine,
                          struct plan_group *group, struct place place, struct error *err)
{
        int r = trial_place(&place, machine, group->pmu, &plan->cpus);
        if (r == -ENXIO) {
                group->n_members = 0;
                return 0;
        }
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot tell the CPUs of PMU '%s': %s",
                                 group->pmu->name, strerror(-r));

        CLEANUP(trial_clear) struct trial trial = { .kernel = machine->kernel, .place = place };
        for (size_t i = 0; r >= 0 && i < group->n_members; i++)
                if (!plan_has_given_up(plan, group->members[i].event) &&
                    !plan->list.events[group->members[i].event].skips_trial)
                        r = plan_try_member(plan, machine, &trial, &group->members[i], err);
        return r;
}

/* An event that fails on one PMU goes from all: a sum over some would pass for the whole. */
static int plan_prune(struct plan *plan, const struct machine *machine, struct error *err)
{
        size_t n_core_pmus[LIMIT_EVENTS] = { 0 };
        bool placed[LIMIT_EVENTS] = { 0 };

        for (size_t g = 0; g < plan->n_groups; g++) {
                struct plan_group *group = &plan->groups[g];
                size_t n_kept = 0;

                for (size_t i = 0; i < group->n_members; i++) {
                        size_t event = group->members[i].event;
                        if (plan_has_given_up(plan, event))
                                continue;

                        group->members[n_kept++] = group->members[i];
                        placed[event] = true;
                        n_core_pmus[event] += group->pmu->kind == PMU_CORE;
                }
                group->n_members = n_kept;
        }
        plan_drop_empty_groups(plan);

        for (size_t i = 0; i < plan->list.n_events; i++) {
                plan->events[i].narrow = plan_is_for_task(plan) && n_core_pmus[i] > 0 &&
                                         n_core_pmus[i] < machine->n_core_pmus;
                if (plan->events[i].narrow)
                        plan->events[i].quality = QUALITY_PARTIAL;
                if (!placed[i] && !plan_has_given_up(plan, i) &&
                    plan_give_up_event(plan, i, "its PMU counts on none of the chosen CPUs", err) <
                            0)
                        return -ENOMEM;
        }
        return 0;
}

static int plan_refuse_unsupported(const struct plan *plan, struct error *err)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                if (!plan_has_given_up(plan, i))
                        continue;

                error_hint(err, "Leave it out, or use fit 'multiplex' to count the other events.");
                return error_set(err, ERROR_UNSUPPORTED, "cannot count '%s': %s",
                                 plan->list.events[i].name, plan->events[i].reason);
        }
        return 0;
}

static int plan_group_events(struct plan *plan, const struct machine *machine,
                             const struct config *config, struct place place, struct error *err)
{
        int r = plan_screen_events(plan, err);
        if (r >= 0)
                r = plan_add_sets(plan, machine, err);
        for (size_t i = 0; r >= 0 && i < plan->n_groups; i++)
                r = plan_try_group(plan, machine, &plan->groups[i], place, err);
        if (r >= 0)
                r = plan_prune(plan, machine, err);
        if (r >= 0 && config->fit == FIT_EXACT)
                r = plan_refuse_unsupported(plan, err);
        if (r >= 0)
                r = plan_check_sampling(plan, machine, config, place, err);
        if (r >= 0)
                r = plan_gather_followers(plan, machine, place, err);
        if (r >= 0)
                r = plan_pack(plan, machine, config, place, err);
        return r;
}

int plan_arrange(struct plan *plan, const struct machine *machine, const struct config *config,
                 struct place place, struct error *err)
{
        int r = config->profile ? plan_add_time_event(plan, machine, place, err) : 0;
        if (r >= 0)
                r = plan_choose_unwinding(plan, machine, config, place, err);
        if (r < 0)
                return r;

        plan_choose_precision(plan, machine, config, place);
        plan_exclude_guests(plan, machine);
        probe_split_weak_groups(machine, &plan->list);

        r = plan_group_events(plan, machine, config, place, err);
        if (r >= 0 && config->turn > 0 && plan->n_turns > 0)
                r = plan_keep_turn(plan, config->turn) < 0
                            ? error_no_memory(err)
                            : plan_group_events(plan, machine, config, place, err);
        if (r < 0)
                return r;

        if (plan_make_attrs(plan, machine, config) < 0)
                return error_no_memory(err);
        return config->profile ? plan_add_profile(plan, machine, config, place, err) : 0;
}

/* What is opened for each CPU, or each type of core, takes one slot on any of them. */
static size_t plan_breakpoint_slots(const struct plan *plan, size_t event)
{
        bool taken[SCOPE_THREAD + 1][2] = { 0 };
        size_t n_slots = 0;

        for (size_t i = 0; i < plan->n_attrs; i++) {
                const struct group_attrs *attrs = &plan->attrs[i];

                for (size_t k = 0; k < attrs->n_members; k++) {
                        const struct member_attr *member = &attrs->members[k];
                        if (member->event != event || member->attr.type != PERF_TYPE_BREAKPOINT)
                                continue;

                        n_slots += !taken[attrs->scope][member->shadow];
                        taken[attrs->scope][member->shadow] = true;
                }
        }
        return n_slots;
}

int plan_check_breakpoints(const struct plan *plan, const struct machine *machine,
                           struct error *err)
{
        /* Tried on this thread, since the target's slots may be in use until the start. */
        CLEANUP(trial_clear)
        struct trial trial = { .kernel = machine->kernel, .place = { -1, 0, -1 } };
        size_t n_needed = 0, n_events = 0;
        bool fits = true;

        for (size_t i = 0; i < plan->list.n_events; i++) {
                size_t n_slots = plan_breakpoint_slots(plan, i);

                for (size_t k = 0; fits && k < n_slots; k++)
                        fits = trial_add(&trial, &plan->list.events[i].encodings[0].attr) !=
                               -ENOSPC;
                n_needed += n_slots;
                n_events += n_slots > 0;
        }
        if (fits)
                return 0;

        error_hint(err, "Breakpoints cannot take turns, so split them over several runs.%s",
                   n_needed > n_events ? " Rows for threads or children take more slots." : "");
        return error_set(err, ERROR_LIMIT, "the breakpoints need %zu slots, and only %zu are free",
                         n_needed, trial.n_fds);
}
