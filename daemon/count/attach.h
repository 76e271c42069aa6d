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

/* Adds a disabled group set for each of its threads, or for the one thread that it is. Blocks. */
int counters_attach(struct counters *counters, const struct process *process, enum attachment *ret,
                    struct error *err);

/* A thread on which to try events out: the main one may have ended before the others. */
pid_t process_live_thread(const struct process *process, struct kernel *kernel);

/* The CPU time of all its threads, by which to check a contended attachment. 0 if unknown. */
uint64_t process_cpu_ns(const struct process *process);

/* In ascending tids, as process_threads() gives them. */
bool threads_contain(const pid_t *tids, size_t n_tids, pid_t tid);
void threads_sort(pid_t *tids, size_t n_tids);
