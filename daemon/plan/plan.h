/* Which events are read together, on which PMU, and what they need of it. */
#pragma once

#include "daemon/model/config.h"
#include "daemon/model/result.h"
#include "daemon/plan/demand.h"

struct plan_member {
        size_t event;
        const struct encoding *encoding;
        /* A timebase reads it, but the event's total comes from another counter. */
        bool shadow;
};

/* Events that one read gives. */
struct plan_group {
        const struct pmu *pmu;
        struct plan_member *members;
        size_t n_members;
        bool pinned;
        /* Its leader overflows, so it shares its group with no other count. */
        bool sampled;
        /* Under rotation, the turn in which it counts, from 1. 0: always. */
        unsigned turn;
};

struct plan_event {
        /* What to expect. */
        enum quality quality;
        /* Why it will not be counted, or NULL. */
        char *reason;
        /* Its entry in the config, without the text. */
        struct event_request request;
        /* Why UNWIND_AUTO came to frame pointers, or NULL. */
        const char *unwind_reason;
        /* On a hybrid machine it follows a task onto some types of core only. */
        bool narrow;
        /* pmud chose it, for a request to sample "default". */
        bool is_default;
};

struct group_attrs;

/* It does not change once arranged. */
struct plan {
        unsigned n_references;
        enum target_kind target;
        bool splits_children;
        bool is_for_operator;
        struct event_list list;
        /* Parallel to list.events. */
        struct plan_event *events;
        struct metric *metrics;
        size_t n_metrics;
        struct plan_group *groups;
        size_t n_groups;
        unsigned n_turns;
        /* How many there are to choose from, if it counts just one turn. Else 0. */
        unsigned n_spread_turns;
        /* One for each PMU that has few counters. */
        struct demand *demands;
        size_t n_demands;
        /* The groups as they are opened, with pmud's own additions. */
        struct group_attrs *attrs;
        size_t n_attrs;
        /* Empty for a task. */
        struct cpuset cpus;
        char *topology;
        /* Plans with the same fingerprint open the same counters. */
        uint64_t fingerprint;
        /* Of each CPU's samples. 0 if none are recorded. Unless it is fixed, less will do. */
        size_t ring_bytes;
        bool ring_is_fixed;
        /* Of each CPU's context switches, for the event off-cpu. */
        size_t switch_ring_bytes;
        /* Of the stacks of its waits. 0 if they go among the samples. */
        size_t wait_ring_bytes;
        bool copies_stacks;
        /* The kernel cannot pass a timebase on to new threads and processes. */
        bool timebase_stays;
        /* Timers on the CPUs are to take the readings. */
        bool is_timed;
        /* Each sample says in which cgroup it was taken. */
        bool records_cgroups;
        /* What is sampled beside these counts, or NULL: see profile.h. */
        struct plan *profile;
};

/*
 * Resolves the config's names. None of them is opened yet, so that rights can be checked first.
 * place is the target's, without a CPU.
 */
int plan_new(struct plan **ret, const struct machine *machine, const struct config *config,
             struct place place, struct error *err);
/* Tries the events out at the target, without disturbing what runs, and groups them. */
int plan_arrange(struct plan *plan, const struct machine *machine, const struct config *config,
                 struct place place, struct error *err);
/* Refuses an arranged plan with more breakpoints than fit at once: they cannot take turns. */
int plan_check_breakpoints(const struct plan *plan, const struct machine *machine,
                           struct error *err);

/* Before it is arranged: counts a clock too, unless it has an event that a profile can go by. */
int plan_add_time_event(struct plan *plan, const struct machine *machine, struct place place,
                        struct error *err);

/* Takes back what packing has made. */
void plan_clear_groups(struct plan *plan);

struct plan *plan_ref(struct plan *plan);
/* Drops a reference. */
void plan_free(struct plan *plan);
DEFINE_CLEANUP(struct plan, plan_free)

static inline bool plan_is_for_task(const struct plan *plan)
{
        return plan->target != TARGET_CPUS && plan->target != TARGET_CGROUP;
}

static inline bool plan_records(const struct plan *plan)
{
        return plan->ring_bytes > 0;
}

/*
 * A handed counter that overflows can be throttled, which leaves no sign outside its holder's ring.
 * So its total comes from a twin without a period. Breakpoints are never throttled.
 */
static inline bool plan_group_has_twin(const struct plan *plan, const struct plan_group *group)
{
        return plan->target == TARGET_SELF && group->sampled &&
               group->members[0].encoding->attr.type != PERF_TYPE_BREAKPOINT;
}

/* The longest that readings wait in the kernel. */
#define BATCH_NS (300 * NS_PER_MS)

/* They save wake-ups, or reads from other CPUs. Checkpoints read at least once a second anyway. */
static inline bool plan_gains_by_timers(const struct plan *plan, uint64_t interval_ns,
                                        uint64_t batch_ns)
{
        return 4 * interval_ns <= batch_ns ||
               (cpuset_count(&plan->cpus) >= 16 && interval_ns <= NS_PER_S);
}

bool plan_has_tracepoints(const struct plan *plan);
bool plan_is_sampled(const struct plan *plan);
