/* Runs that each count one turn of the groups, and what they come to together. */
#pragma once

#include "client/pmuctl/measure/statistics.h"

/*
 * Says of each event and metric which runs gave it. A metric whose events were in different runs
 * is worked out from their means.
 */
void repeated_join_turns(struct repeated *repeated, const struct rpc_plan *plan);

/* Sets each metric's `over_threshold`, by the means of its events. */
void repeated_judge(struct repeated *repeated, const struct rpc_plan *plan);
