/* The steps of plan_arrange() that have files of their own. */
#pragma once

#include "daemon/plan/plan.h"

/* unwinding.c: which stacks are unwound by tables, for which each sample takes a copy of one. */

/* Settles each UNWIND_AUTO, checks each UNWIND_DWARF, and gives the rings their least size. */
int plan_choose_unwinding(struct plan *plan, const struct machine *machine,
                          const struct config *config, struct place place, struct error *err);

/* pack.c: finds out whether each PMU can hold a plan's groups, and decides what to do if not. */

/* Also sets the plan's turns, its demands and the quality to expect. */
int plan_pack(struct plan *plan, const struct machine *machine, const struct config *config,
              struct place place, struct error *err);

void plan_drop_empty_groups(struct plan *plan);

/* turns.c: a run that counts one turn of a rotation throughout, so that runs can share turns. */

/*
 * Gives up the events of a packed plan's other turns, and takes its groups apart, to be arranged
 * again. Turns count from 1, and begin anew after the last.
 */
int plan_keep_turn(struct plan *plan, unsigned turn);
