/* Which events are read together, on which PMU, and what they need of it. */
#pragma once

#include "daemon/model/config.h"
#include "daemon/model/result.h"
#include "daemon/pmu/event.h"

struct plan_member {
        size_t event;
        const struct encoding *encoding;
};

/* Events that one read gives. */
struct plan_group {
        const struct pmu *pmu;
        struct plan_member *members;
        size_t n_members;
        bool pinned;
        /* Under rotation, the turn in which it counts, from 1. 0: always. */
        unsigned turn;
};

struct plan_event {
        /* What to expect. */
        enum quality quality;
        /* Why it is unsupported, or NULL. */
        char *reason;
        /* Its entry in the config, without the text. */
        struct event_request request;
};

/* What a plan needs of one PMU that has few counters. */
struct demand {
        size_t pmu;
        struct cpuset cpus;
        unsigned n_events;
        uint32_t fixed_counters;
        /* What is free for events that no fixed counter takes. */
        unsigned n_programmable;
        /* It overfills the PMU, or the PMU's size is unknown. */
        bool whole;
};

struct plan {
        struct event_list list;
        /* Parallel to list.events. */
        struct plan_event *events;
        struct metric *metrics;
        size_t n_metrics;
        struct plan_group *groups;
        size_t n_groups;
        unsigned n_turns;
        struct demand *demands;
        size_t n_demands;
        /* Empty for a task. */
        struct cpuset cpus;
        /* Plans with the same fingerprint open the same counters. */
        uint64_t fingerprint;
};

/* Resolves the config's names. Nothing is opened yet, so rights can be checked first. */
int plan_new(struct plan **ret, const struct machine *machine, const struct config *config,
             struct error *err);
/* Tries the events out at the target, without disturbing what runs, and groups them. */
int plan_arrange(struct plan *plan, const struct machine *machine, const struct config *config,
                 struct place place, struct error *err);
void plan_free(struct plan *plan);
DEFINE_CLEANUP(struct plan, plan_free)
