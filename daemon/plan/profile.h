/*
 * A session's always-on profile has a plan of its own, with a sampled copy of some of the counted
 * events. So the counts' plan is that of a session without a profile, and can be shared and kept.
 */
#pragma once

#include "daemon/plan/plan.h"

/* For a plan that is arranged. It takes only the counters that the counts leave free. */
int plan_add_profile(struct plan *plan, const struct machine *machine, const struct config *config,
                     struct place place, struct error *err);
