/* What the files behind run.h share. Each calls only those above it here. */
#pragma once

#include "daemon/run/run.h"

/* checkpoint.c */

/* Takes a read that another run has made since the deadline, if any. False if none succeeds. */
bool run_update(struct run *run, uint64_t deadline_ns);
void run_cut_interval(struct run *run);
bool run_could_survive(const struct run *run);
/* Adds the run to the store. */
int run_store(struct run *run, store_written *done);
/* Reads the resume state up to its counters' snapshot. set_id is 0 if there is none. */
int run_restore(struct run *run, struct cursor *in, bool *handed_over, uint64_t *set_id);

/* run.c */

/* Takes it to RUN_FLUSHING as it is, with no last reading. */
void run_conclude(struct run *run);

/* Asks its owner, and ends it if it may store no more. */
void run_check_limits(struct run *run, uint64_t sample_bytes);

/* drain.c */

/* Sets the deadlines from the start, and the timer. */
void run_schedule(struct run *run);
