/* One formula of a metric, with its events resolved for this machine. */
#pragma once

#include "daemon/events/event.h"
#include "daemon/metrics/formula.h"

/* Starts zeroed. */
struct resolved_formula {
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
int formula_resolve(struct resolved_formula *resolved, const struct machine *machine,
                    const char *formula, const char *modifiers, struct error *err);
/* Tries the events out, for a target of CPUs or for any other. */
int resolved_check(const struct resolved_formula *resolved, const struct machine *machine,
                   bool for_cpus, struct error *err);

void resolved_clear(struct resolved_formula *resolved);
DEFINE_CLEAR(struct resolved_formula, resolved_clear)

/* The formula with indexes[i] in the place of the formula's event i. NULL without memory. */
char *resolved_bind(const struct resolved_formula *resolved, const size_t *indexes);

/* Whether the two would give the same count, however they are spelled. */
bool events_count_the_same(const struct pmu_event *a, const struct pmu_event *b);
/* Whether the two are on the same PMUs, and these have few counters. */
bool events_share_counters(const struct pmu_event *a, const struct pmu_event *b);
