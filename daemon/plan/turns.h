/* A run that counts one turn of a rotation throughout, so that several runs can share the turns. */
#pragma once

#include "daemon/plan/plan.h"

/*
 * Gives up the events of a packed plan's other turns, and takes its groups apart, to be arranged
 * again. Turns count from 1, and begin anew after the last.
 */
int plan_keep_turn(struct plan *plan, unsigned turn);
