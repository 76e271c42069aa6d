/* Finds things out by opening events that never count, and so take no counter from anyone. */
#pragma once

#include "daemon/events/event.h"

/* Tries an event on each type of core, or on one box, and words a failure. */
int probe_pmu_event(const struct machine *machine, const struct pmu_event *event,
                    struct error *err);

/* Whether events that are all on the same PMUs can count at once, beside the NMI watchdog. */
bool probe_group_fits(const struct machine *machine, const struct pmu_event *const *events,
                      size_t n_events);

/* Gives up each `W` group that does not fit. Top-down events stay with slots, as they must. */
void probe_split_weak_groups(const struct machine *machine, struct event_list *list);
