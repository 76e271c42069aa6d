/* How the event off-cpu is opened. capture/waits.h says what is made of its records. */
#pragma once

#include "daemon/plan/group_attrs.h"

/* Fails for a run in which a thread could come back to a CPU unseen. */
int plan_check_off_cpu(const struct plan *plan, const struct machine *machine,
                       const struct config *config, struct place place, struct error *err);
/* Leaves the group's leader to record the switches, and has other events take the stacks. */
int attrs_add_stack_takers(struct group_attrs *attrs);

/* These two may give NO_EVENT. */
size_t plan_find_off_cpu(const struct plan *plan);
/* The event whose samples show where the threads of an off-cpu event run. */
size_t plan_find_running(const struct plan *plan);
