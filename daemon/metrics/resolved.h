/* One formula of a metric, with its events resolved for this machine. */
#pragma once

#include "daemon/events/event.h"
#include "daemon/metrics/scope.h"
#include "proto/buffer.h"

/* Starts zeroed. */
struct resolved_formula {
        /* The metric that it is of, and the formula as that spells it. */
        struct metric_ref ref;
        const char *source;
        /* Bound to the list's events, which are distinct. */
        struct buffer text;
        struct event_list list;
        /* The events from here on serve only its threshold. */
        size_t n_value_events;
        /* Those before are to form a group on each PMU. */
        bool is_grouped;
        /* Why it has no value here though its events are known, or empty. */
        char lack[192];
};

void resolved_clear(struct resolved_formula *resolved);
DEFINE_CLEAR(struct resolved_formula, resolved_clear)

/*
 * Where a formula is of no use on this machine these fail with ERROR_UNSUPPORTED, and the message
 * then serves as the reason. The modifiers may be empty.
 */

/* Adds the event unless it is there, and gives its index. Only a core PMU's counts, if one is
 * given. */
int resolved_add_event(struct resolved_formula *resolved, struct resolver *resolver,
                       const char *name, const char *modifiers, const struct pmu *core,
                       struct error *err);
/* Tries the events out. Where they do not fit on a PMU at once, it gives up their group. */
int resolved_check(struct resolved_formula *resolved, const struct metric_scope *scope,
                   struct error *err);

/* Whether only an operator may ask for one of its events, from the first to the one before end. */
bool resolved_is_restricted(const struct resolved_formula *resolved, size_t first, size_t end);
/* The formula with indexes[i] in the place of the formula's event i. NULL without memory. */
char *resolved_bind(const struct resolved_formula *resolved, const size_t *indexes);

/* Whether the two would give the same count, however they are spelled. */
bool events_count_the_same(const struct pmu_event *a, const struct pmu_event *b);
