/* What a run measures: opening counters on it, and noticing when it ends or escapes them. */
#pragma once

#include "daemon/count/attach.h"
#include "daemon/priv/process.h"
#include "daemon/run/counts.h"

struct event;
struct event_base;

/* Starts zeroed but for the first six. */
struct run_target {
        const struct target *config;
        struct priv *priv;
        struct budget *budget;
        /* Who started the run. Unless that is an operator, the process must stay theirs. */
        struct peer peer;
        bool by_operator;
        /* A list. NULL for CPUs and cgroups. */
        struct process *process;

        /* Descriptors drawn for holding processes beyond the first. */
        size_t n_charged;
        enum attachment attachment;
        /* The process's CPU time at the start, by which to check a contended attachment. */
        uint64_t cpu_base_ns;
        struct event *exit_event;
        struct event *exec_event;
        void (*on_exit)(void *context);
        void *context;
};

void target_clear(struct run_target *target);

/* Draws on the budget for the processes that it has gained. */
int target_charge(struct run_target *target, struct error *err);
/* Adds a tree's new descendants, and checks the owner. Blocks. */
int target_refresh(struct run_target *target, struct error *err);
/* Fills new counters, after a refresh. Blocks. */
int target_open(struct run_target *target, struct counters *counters, struct error *err);
/* Whether the processes are still those of whoever started the run. Blocks. */
int target_check_owner(const struct run_target *target, struct error *err);

/* From now on, keeps up with execs, and calls on_exit once all that were named have exited. */
int target_watch(struct run_target *target, struct event_base *loop, struct counters *counters,
                 void (*on_exit)(void *context), void *context);
void target_unwatch(struct run_target *target);
/* For what cannot be watched: the end of a single thread, or of a cgroup. */
bool target_is_gone(const struct run_target *target, const struct counters *counters);
/* Looks for signs that the counts up to until_ns leave some of the process out. */
void target_check_counts(const struct run_target *target, const struct counters *counters,
                         struct counts *counts, uint64_t until_ns);
