/*
 * Records one run's samples, on threads of its own. One drains the rings, and never waits for a
 * user's file. Another finds names, and a third lines. What they make comes back to the loop.
 */
#pragma once

#include "daemon/sampling/capture/capture.h"

struct event_base;

struct recorder_setup {
        struct event_base *loop;
        struct priv *priv;
        struct kernel *kernel;
        struct kallsyms *kallsyms;
        const struct plan *plan;
        bool hides_kernel;
        bool copies_stacks;
        /* For a profile that never ends: it hands over less often, and finds no lines. */
        bool is_frugal;
        /* These run on the loop. on_output may steal() from it, and on_finished comes last. */
        void (*on_output)(void *context, struct capture_output *output);
        void (*on_finished)(void *context);
        void *context;
};

struct recorder;

/* NULL without memory or threads. */
struct recorder *recorder_new(const struct recorder_setup *setup);
/* Before it has started, or once on_finished has returned. */
void recorder_free(struct recorder *recorder);

/*
 * Learns what the target, or with NULL every process, has mapped so far, and follows it from now
 * on. It blocks, and is the one call that is not made on the loop. The rings must last until it has
 * finished.
 */
int recorder_prepare(struct recorder *recorder, struct rings *rings, const struct process *process,
                     struct error *err);
/* The same for one more process. */
int recorder_follow(struct recorder *recorder, const struct process *process, struct error *err);
void recorder_start(struct recorder *recorder, uint64_t start_ns);
/* The events have been off since then. It drains the tail and names it. */
void recorder_finish(struct recorder *recorder, uint64_t end_ns);
