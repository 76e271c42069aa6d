/* Which of a plan's stacks are unwound by tables, for which each sample takes a copy of one. */
#pragma once

#include "daemon/plan/plan.h"

/* Settles each UNWIND_AUTO, checks each UNWIND_DWARF, and gives the rings their least size. */
int plan_choose_unwinding(struct plan *plan, const struct machine *machine,
                          const struct config *config, struct place place, struct error *err);
