/* One formula of a metric, with its events resolved for this machine. */
#pragma once

#include "daemon/events/event.h"
#include "daemon/metrics/scope.h"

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

/* spelling.c: events as perf's formulas spell them: "cpu@UOPS_ISSUED.ANY\,cmask\=1@k". */

/* Drops the backslashes, and makes slashes of the '@'. */
void spelling_unescape(char name[static LIMIT_NAME_BYTES + 1], const char *text, size_t size);

/* As resolved_add_event(), in a metric about this type of core. core may be NULL. */
int spelling_add_event(struct resolved_formula *resolved, struct resolver *resolver,
                       const char *name, const char *modifiers, const struct pmu *core,
                       struct error *err);

/* Whether it is "EVENT:R", the cycles that an event delays retirement by. 0 where unknown. */
bool spelling_retire_latency(double *ret, struct resolver *resolver, const char *name);

/* bind.c: from a metric's formulas, with the names in them, to one over events alone. */

/* Resolves one formula of the metric, and gives the modifiers to each event. It opens none. */
int formula_resolve(struct resolved_formula *ret, struct metric_scope *scope,
                    const struct metric_ref *ref, size_t which, const char *modifiers,
                    struct error *err);

/*
 * Resolves the first formula that works, or with `tries` false the first whose names are known.
 * After an own metric's formulas comes that of the tables' metric of its name. Failing all, the
 * error is of the first that came closest.
 */
int metric_resolve(struct resolved_formula *ret, struct metric_scope *scope,
                   const struct metric_ref *ref, const char *modifiers, bool tries,
                   struct error *err);

/* placement.c: puts a formula's events among a session's, so that they are on the PMU together. */

#define NO_EVENT SIZE_MAX

/* A session's events. */
struct placement {
        const struct machine *machine;
        struct event_list *list;
        /* By event: it is sampled, and so stays in a group of its own. */
        bool is_sampled[LIMIT_EVENTS];
        /* No metric forms a group, so that none needs copies of events. */
        bool saves_events;
};

/* Whether all the formula's events are there already, and at which indexes. Changes nothing. */
bool placement_find(const struct placement *placement, const struct resolved_formula *resolved,
                    size_t *ret_indexes);
/* Reuses the events that it can, moves the others out of the formula, and groups them. */
int placement_add(struct placement *placement, struct resolved_formula *resolved,
                  size_t *ret_indexes, struct error *err);
