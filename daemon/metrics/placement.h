/* Finds a formula's events a place among a session's, so that they are on the PMU together. */
#pragma once

#include "daemon/metrics/resolved.h"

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
