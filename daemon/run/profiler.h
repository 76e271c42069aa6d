/*
 * A run's always-on profile. It has counters and a recording of its own, which are never shared or
 * kept, so nothing that happens to it touches the counts.
 */
#pragma once

#include "daemon/run/counter_set.h"
#include "daemon/run/counts.h"
#include "daemon/run/target.h"

/* Starts zeroed. Without a set, the calls below do nothing. */
struct profiler {
        struct counter_set *set;
        struct recording *recording;
        /* The run's, from the start on. */
        struct counts *counts;
        /* By the events of its own plan: what the recording makes of them, and what it last said.
         */
        struct counts own;
        struct result_event *reported;
        /* Others need its counters. */
        bool yields;
        bool is_on;
        /* Since the run began. */
        uint64_t off_since_ns;
        uint64_t read_ns;
        struct job close_job;
        /* After a restart, for a process: it and its descendants, as they were found again. */
        struct run_target found;
};

void profiler_clear(struct profiler *profiler);

/* Blocks. */
int profiler_open(struct profiler *profiler, struct run_target *target, struct error *err);
/* The same for a run that an earlier daemon began at start_ns. */
int profiler_reopen(struct profiler *profiler, struct run_target *target, uint64_t start_ns,
                    struct error *err);
/* The rights with which the run was started, which that needs. */
void profiler_save(const struct run_target *target, struct buffer *out);
int profiler_restore(struct profiler *profiler, struct run_target *target, struct cursor *in);

/* It is off, and has been since off_since_ns. */
int profiler_start(struct profiler *profiler, struct counts *counts);
/* Turns it on or off, as the run and its own place on the PMU allow. */
void profiler_switch(struct profiler *profiler, bool run_counts, bool at_exec);
/* Now and then reads its counters, which shows losses and offline CPUs. Says whether it did. */
bool profiler_check(struct profiler *profiler);
/* As recording_finish(). */
bool profiler_finish(struct profiler *profiler);
/* Puts its gap and the numbers of samples in the run's result. */
void profiler_report(struct profiler *profiler, struct result *result);
