/* What a plan must settle about events that are sampled, before and after they are grouped. */
#pragma once

#include "daemon/plan/plan.h"

/* Settles how precise those are that want to be as precise as they can. */
void plan_choose_precision(struct plan *plan, const struct machine *machine,
                           const struct config *config, struct place place);

/* Checks that each can be sampled as asked, and sizes the rings. */
int plan_check_sampling(struct plan *plan, const struct machine *machine,
                        const struct config *config, struct place place, struct error *err);

/*
 * Adds the followers to the timebase's groups, once every event has a group of its own.
 *
 * The kernel stops a whole group when it throttles the leader, so a follower keeps its own group
 * for its total, and the timebase reads a second counter, its shadow. Only where the PMU has no
 * room for both does the total come from the timebase's group.
 */
int plan_gather_followers(struct plan *plan, const struct machine *machine, struct place place,
                          struct error *err);
