/* One formula of a metric, with its events resolved for this machine. */
#pragma once

#include "daemon/events/event.h"
#include "daemon/metrics/formula.h"

/* Starts zeroed. */
struct recipe {
        const char *formula;
        struct formula_events mentions;
        /* The distinct events, and which of them each mention is. */
        struct event_list list;
        size_t event_of[FORMULA_MAX_EVENTS];
};

/*
 * Gives the modifiers, which may be empty, to each event. Where the formula is of no use on this
 * machine these two fail with ERROR_UNSUPPORTED, and the message then serves as the reason.
 */
int recipe_resolve(struct recipe *recipe, const struct machine *machine, const char *formula,
                   const char *modifiers, struct error *err);
/* Tries the events out, for a target of CPUs or for any other. */
int recipe_check(const struct recipe *recipe, const struct machine *machine, bool for_cpus,
                 struct error *err);

void recipe_clear(struct recipe *recipe);
static inline void recipe_clear_cleanup(struct recipe *recipe)
{
        recipe_clear(recipe);
}

/* The formula with indexes[i] in the place of the recipe's event i. NULL without memory. */
char *recipe_bind(const struct recipe *recipe, const size_t *indexes);

/* Whether the two would give the same count, however they are spelled. */
bool events_count_the_same(const struct pmu_event *a, const struct pmu_event *b);
/* Whether the two are on the same PMUs, and these have few counters. */
bool events_share_counters(const struct pmu_event *a, const struct pmu_event *b);
