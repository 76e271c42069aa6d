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

struct attach_target {
        const struct target *config;
        const struct process *processes;
        /* Runs after the opens of each attempt. It may refuse, or extend the list. */
        int (*refresh)(void *context, struct error *err);
        void *context;
};

/*
 * Adds disabled group sets for each thread of the processes, or for the one thread that is the
 * target, and watches their execs. Blocks.
 */
int counters_attach(struct counters *counters, const struct attach_target *target,
                    enum attachment *ret, struct error *err);

/* A thread on which to try events out: the main one may have ended before the others. */
pid_t process_live_thread(const struct process *process, struct kernel *kernel);

/* The CPU time of those that live, by which to check a contended attachment. */
uint64_t processes_cpu_ns(const struct process *list);

/* Starts zeroed. They ascend. */
struct tids {
        pid_t *ids;
        size_t n;
};

void tids_clear(struct tids *tids);
DEFINE_CLEAR(struct tids, tids_clear)

/* Of several, it leaves out those that have exited. */
int tids_of_processes(struct tids *ret, const struct process *list);
/* The threads that have a group set of that kind. */
int tids_of_counters(struct tids *ret, const struct counters *counters, enum group_set_kind kind);
bool tids_contain(const struct tids *tids, pid_t tid);
