/* Merges a plan's groups as far as each PMU can hold them, and decides what to do with the rest. */
#pragma once

#include "daemon/plan/plan.h"

/* Also sets the plan's turns, its demands and the quality to expect. */
int plan_pack(struct plan *plan, const struct machine *machine, const struct config *config,
              struct place place, struct error *err);

void plan_drop_empty_groups(struct plan *plan);
