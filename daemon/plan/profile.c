#include "daemon/plan/profile.h"

#include <sys/resource.h>

#include "daemon/sampling/ring/record.h"
#include "proto/profile.h"

enum {
        /* Beside the one for time. */
        MAX_ATTRIBUTED = 8,
        /* They share the profile's rate, but as if they were no more than so many. */
        MAX_SHARES = 3,
        /* Each try arranges a plan. */
        MAX_TRIES = 24,
        MAX_DOUBLED_RING_BYTES = 8 << 20,
};

/* The events are tried one after another, and stay if all still work together. */
struct profile_draft {
        struct plan *counts;
        const struct machine *machine;
        struct place place;
        struct config config;
        struct event_request events[1 + MAX_ATTRIBUTED];
        unsigned n_tries;
};

static bool plans_fit_together(const struct plan *a, const struct plan *b)
{
        for (size_t i = 0; i < a->n_demands; i++) {
                struct load load = { 0 };

                load_add(&load, &a->demands[i]);
                for (size_t k = 0; k < b->n_demands; k++)
                        if (b->demands[k].pmu == a->demands[i].pmu)
                                load_add(&load, &b->demands[k]);
                if (!load_fits(&load))
                        return false;
        }
        return true;
}

static int draft_arrange(struct profile_draft *draft, struct error *err)
{
        CLEANUP(plan_free) struct plan *plan = NULL;

        int r = plan_new(&plan, draft->machine, &draft->config, draft->place, err);
        if (r < 0)
                return r;

        /* A CPU's clock runs on while that is idle, which would be most of the samples. */
        struct pmu_event *time = &plan->list.events[0];
        if (time->n_encodings > 0 && attr_is_clock(&time->encodings[0].attr))
                time->encodings[0].attr.exclude_idle = 1;

        r = plan_arrange(plan, draft->machine, &draft->config, draft->place, err);
        if (r < 0)
                return r;
        if (!plans_fit_together(draft->counts, plan)) {
                error_hint(err, "Add cpu-clock to the events, and the profile goes by that.");
                return error_set(err, ERROR_UNSUPPORTED,
                                 "the counts leave no counter for the profile");
        }

        plan_free(draft->counts->profile);
        draft->counts->profile = steal(plan);
        return 0;
}

static bool may_be_sampled(const struct plan *counts, size_t index)
{
        const struct pmu_event *event = &counts->list.events[index];

        return counts->events[index].quality < QUALITY_NOT_COUNTED && event->tool == TOOL_NONE &&
               event->encodings[0].pmu->kind != PMU_UNCORE && !event_is_topdown(event) &&
               !event_is_slots(event) && event->encodings[0].attr.type != PERF_TYPE_BREAKPOINT;
}

static uint64_t attributed_hz(const struct plan *counts, uint64_t profile_hz)
{
        size_t n = 0;

        for (size_t i = 0; i < counts->list.n_events; i++)
                n += may_be_sampled(counts, i) && !event_name_is_time(counts->list.events[i].name);
        return MAX(profile_hz / MIN(MAX(n, 1), MAX_SHARES), 1);
}

static void draft_try(struct profile_draft *draft, size_t index, uint64_t hz, struct error *err)
{
        const struct pmu_event *event = &draft->counts->list.events[index];
        const struct plan_event *planned = &draft->counts->events[index];

        if (!may_be_sampled(draft->counts, index) ||
            draft->config.n_events == ARRAY_SIZE(draft->events) || ++draft->n_tries > MAX_TRIES)
                return;

        draft->events[draft->config.n_events++] = (struct event_request){
                .text = event->name,
                .filter = planned->request.filter,
                .frequency_hz = hz,
                .callchain = true,
                .unwind = UNWIND_AUTO,
                .follow = true,
                .counted_event = index + 1,
        };
        if (draft_arrange(draft, err) < 0)
                draft->config.n_events--;
}

/* The smallest ring wakes its reader for every eight stacks. Most locked memory is left to others.
 */
static void double_rings(struct plan *profile, const struct machine *machine)
{
        struct rlimit locked = { 0 };

        getrlimit(RLIMIT_MEMLOCK, &locked);
        uint64_t share = locked.rlim_cur / 4 / MAX(cpuset_count(&machine->present), 1);
        if (profile->copies_stacks && !profile->ring_is_fixed &&
            2 * profile->ring_bytes <= MIN(share, MAX_DOUBLED_RING_BYTES))
                profile->ring_bytes *= 2;
}

int plan_add_profile(struct plan *plan, const struct machine *machine, const struct config *config,
                     struct place place, struct error *err)
{
        bool (*const time_kinds[])(const char *) = { event_name_is_cycles, event_name_is_clock };
        struct profile_draft draft = { plan, machine, place };
        struct error cause = { ERROR_UNSUPPORTED, "no event can be sampled for the profile" };

        draft.config = (struct config){ .events = draft.events,
                                        .target = config->target,
                                        .interval_ms = config->interval_ms,
                                        .delay_ms = config->delay_ms,
                                        .claim = CLAIM_BACKGROUND,
                                        .fit = FIT_EXACT,
                                        .buffer_kb = config->buffer_kb };
        draft.config.target.per_thread = draft.config.target.split_children = false;

        for (size_t kind = 0; kind < ARRAY_SIZE(time_kinds); kind++)
                for (size_t i = 0; !plan->profile && i < plan->list.n_events; i++)
                        if (time_kinds[kind](plan->list.events[i].name))
                                draft_try(&draft, i, config->profile_hz, &cause);
        if (!plan->profile) {
                *err = cause;
                return -EOPNOTSUPP;
        }

        for (size_t i = 0; i < plan->list.n_events; i++)
                if (!event_name_is_time(plan->list.events[i].name))
                        draft_try(&draft, i, attributed_hz(plan, config->profile_hz), &cause);
        double_rings(plan->profile, machine);
        return 0;
}
