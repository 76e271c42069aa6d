/* Finds out whether each PMU can hold a plan's groups, and decides what to do if not. */
#pragma once

#include "daemon/plan/plan.h"

/* Also sets the plan's turns, its demands and the quality to expect. */
int plan_pack(struct plan *plan, const struct machine *machine, const struct config *config,
              struct place place, struct error *err);

void plan_drop_empty_groups(struct plan *plan);
