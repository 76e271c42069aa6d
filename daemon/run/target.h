/* What a run measures: opening counters on it, and noticing when it ends or escapes them. */
#pragma once

#include "daemon/count/attach.h"
#include "daemon/run/counts.h"

struct event;
struct event_base;

/* Starts zeroed but for the first five. */
struct run_target {
        const struct target *config;
        struct priv *priv;
        /* Who started the run. Unless that is an operator, the process must stay theirs. */
        struct peer peer;
        bool by_operator;
        /* NULL for CPUs and cgroups. */
        struct process *process;

        enum attachment attachment;
        /* The process's CPU time at the start, by which to check a contended attachment. */
        uint64_t cpu_base_ns;
        struct event *exit_event;
        struct event *exec_event;
};

void target_clear(struct run_target *target);

/* Fills new counters. Blocks. */
int target_open(struct run_target *target, struct counters *counters, struct error *err);
/* Whether the process is still that of whoever started the run. Blocks. */
int target_check_owner(const struct run_target *target, struct error *err);

/* From now on, keeps up with the process's execs, and calls on_exit when it has exited. */
int target_watch(struct run_target *target, struct event_base *loop, struct counters *counters,
                 void (*on_exit)(int fd, short what, void *context), void *context);
void target_unwatch(struct run_target *target);
/* For what cannot be watched: the end of a single thread, or of a cgroup. */
bool target_is_gone(const struct run_target *target, const struct counters *counters);
/* Looks for signs that the counts up to until_ns leave some of the process out. */
void target_check_counts(const struct run_target *target, const struct counters *counters,
                         struct counts *counts, uint64_t until_ns);
