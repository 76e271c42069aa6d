/* What the files behind run.h share. Each calls only those above it here. */
#pragma once

#include "daemon/run/run.h"

static inline uint64_t run_interval_ns(const struct run *run)
{
        return run->setup.config->interval_ms * NS_PER_MS;
}

/* The first multiple of the period, counted from the origin, that is after now. */
static inline uint64_t run_next_ns(const struct run *run, uint64_t period_ns, uint64_t now_ns)
{
        return now_ns + period_ns - (now_ns - run->schedule.origin_ns) % period_ns;
}

/* Each run that counts on the same counters, this one included. */
#define SHARER_FOREACH(other, run)                                                                 \
        TAILQ_FOREACH(other, &(run)->setup.runtime->runs, link)                                    \
                if ((other)->set == (run)->set && (other)->state == RUN_COUNTING)

/* readings.c */

/* Counts a drain that was made at that time, and moves the deadline on. */
void run_note_drain(struct run *run, uint64_t time_ns);
void run_cut_interval(struct run *run);
/* Gives all runs on its counters the readings that the kernel has taken. Must precede any read. */
void run_collect(struct run *run, uint64_t until_ns);
/* Takes a read that another run has made since the deadline, if any. False if none succeeds. */
bool run_update(struct run *run, uint64_t deadline_ns);
/* For when their timers no longer cover what they meant to sleep through. */
void run_wake_sharers(struct run *run);

/* checkpoint.c */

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

/* Has timers closed and opened as needed. */
void run_order_timers(struct run *run);
void run_leave_timers(struct run *run);

/* drain.c */

/* Sets the deadlines from the start, and the timer. */
void run_schedule(struct run *run);
