/* Opens counters on a process that is already running, and may be starting and ending threads. */
#pragma once

#include "daemon/count/counters.h"
#include "daemon/priv/process.h"

enum attachment {
        /* No thread was born meanwhile, so each is counted exactly once. */
        ATTACHMENT_CLEAN,
        /* No thread is known to be missed, but the process was busy, so one may be. */
        ATTACHMENT_CONTENDED,
        /* Some that were born meanwhile live on, counted or not. */
        ATTACHMENT_UNSURE,
};

/*
 * Adds disabled group sets for each of its threads, or for the one thread that it is, and watches
 * its execs. Blocks.
 */
int counters_attach(struct counters *counters, const struct process *process,
                    const struct target *target, enum attachment *ret, struct error *err);

/* A thread on which to try events out: the main one may have ended before the others. */
pid_t process_live_thread(const struct process *process, struct kernel *kernel);

/* The CPU time of all its threads, by which to check a contended attachment. 0 if unknown. */
uint64_t process_cpu_ns(const struct process *process);

/* Starts zeroed. They ascend. */
struct tids {
        pid_t *ids;
        size_t n;
};

void tids_clear(struct tids *tids);
DEFINE_CLEAR(struct tids, tids_clear)

int tids_of_process(struct tids *ret, const struct process *process);
/* The threads that have a group set of that kind. */
int tids_of_counters(struct tids *ret, const struct counters *counters, enum group_set_kind kind);
bool tids_contain(const struct tids *tids, pid_t tid);
