/* Turns the records of a run's rings into chunks. One thread uses it at a time. */
#pragma once

#include "daemon/sampling/capture/cpu_clocks.h"
#include "daemon/sampling/format/batch.h"
#include "daemon/sampling/ring/rings.h"
#include "daemon/sampling/symbols/namer.h"
#include "daemon/sampling/unwind/unwinder.h"

/* What became of one event's samples. */
struct sample_totals {
        uint64_t samples;
        /* The sum of their periods. */
        uint64_t period;
        /* Those that the event's own count of lost samples leaves out. */
        uint64_t lost;
        uint64_t throttled;
        /* The sum of its deltas in the timebase's samples. */
        uint64_t followed;
};

/* The kernel held a group back, on the monotonic clock. */
struct throttling {
        const struct group_attrs *attrs;
        int cpu;
        uint64_t from_ns;
        uint64_t to_ns;
};

/* All that has come of the records since the last output. */
struct capture_output {
        /* NULL without samples. */
        struct sample_batch *batch;
        /* The places in code that are new to the batch's segment. */
        struct name_lookup *lookups;
        size_t n_lookups;
        struct throttling *throttlings;
        size_t n_throttlings;
        /* When the first thread or process was born, or 0. */
        uint64_t birth_ns;
        uint64_t n_exits;
        struct sample_totals events[LIMIT_EVENTS];
};

void capture_output_clear(struct capture_output *output);

struct capture_setup {
        struct priv *priv;
        /* No kernel address is kept. */
        bool hides_kernel;
        /* kernel.perf_event_max_stack. */
        uint64_t max_stack;
        struct cpu_clocks *cpu_clocks;
        /* These two are called while records are taken. on_output may steal() from the output. */
        void (*on_mapped)(void *context, const struct mapped_object *mapped);
        void (*on_output)(void *context, struct capture_output *output);
        void *context;
        /* NULL unless some event copies stacks. */
        struct unwinder *unwinder;
        const struct plan *plan;
        struct kernel *kernel;
        /* How often it is flushed. */
        uint64_t flush_ns;
        /* For a profile, whose times are kept in whole microseconds. */
        bool is_frugal;
};

struct capture;

/* NULL without memory.  */
struct capture *capture_new(const struct capture_setup *setup);
void capture_free(struct capture *capture);

/* Reads what a running process has mapped, or with 0 all processes. Blocks. */
void capture_scan(struct capture *capture, pid_t pid);
/* Before the first sample. */
void capture_begin(struct capture *capture, struct rings *rings, uint64_t start_ns);
/* After that, and before the first drain: for the event off-cpu. Blocks. */
void capture_find_threads(struct capture *capture);

/* Takes what the rings hold. A full chunk goes to on_output by itself. */
void capture_drain(struct capture *capture);
/* The events have been off since then. Any thread may call it. */
void capture_set_end(struct capture *capture, uint64_t end_ns);
/* After the last drain, and before the last flush. */
void capture_finish(struct capture *capture);
/* Gives on_output what there is, even if that is nothing. */
void capture_flush(struct capture *capture);
