/*
 * One run of a session, from the start call until its result is stored.
 *
 * Whatever ends it, and however far it got, it leaves by one way: work in flight returns, the
 * result is stored, the counters are closed, and on_closed runs. That last step always comes from
 * the loop, so no caller of these functions finds the run gone.
 *
 * Its parts each own their data, and know nothing of the run: target, counter_set, counts,
 * thread_rows, cgroups, recording and profiler. Only the files that implement this header join
 * them.
 */
#pragma once

#include "daemon/base/beacon.h"
#include "daemon/run/cgroups.h"
#include "daemon/run/profiler.h"
#include "daemon/run/rescan.h"

/* It only moves forward, and may skip to RUN_FLUSHING from any earlier one. */
enum run_state {
        /* Its owner has yet to give it a plan, or to let it in. */
        RUN_NEW,
        RUN_OPENING,
        /* Its descriptors are on their way to the fd store. */
        RUN_KEEPING,
        /* Or paused. */
        RUN_COUNTING,
        /* Its counters are off, but could not yet be read for the last time. */
        RUN_STOPPING,
        /* It waits for the work in flight, its last samples among it. */
        RUN_FLUSHING,
        /* Its result is being stored, and its counters closed. */
        RUN_CLOSING,
};

/* What a run tells its owner, and asks of it. */
struct run_listener {
        /* It counts, and the store has it. */
        void (*on_started)(void *context);
        void (*on_interval)(void *context, const struct interval_counts *interval);
        /* Whether it may store more, having stored so many bytes of samples. */
        int (*check_limits)(void *context, uint64_t sample_bytes, struct error *err);
        /* It needs no room on the PMU any more. */
        void (*on_stopped)(void *context);
        /* The owner frees it. err says why it did not start, or why its result is not on disk. */
        void (*on_closed)(void *context, const struct error *err);
        /* Whether anybody waits for its intervals. */
        bool (*is_watched)(void *context);
};

/* All that it points to outlives the run. */
struct run_setup {
        struct runtime *runtime;
        const struct run_listener *listener;
        void *context;
        uint64_t session;
        uint32_t number;
        /* NULL in a run whose stored config cannot be read, which can only be ended. */
        const struct config *config;
        /* The session's owner, and the descriptors that they may take. */
        uid_t uid;
        struct budget *budget;
};

/* On the monotonic clock. */
struct schedule {
        /* What the periodic deadlines count from. */
        uint64_t origin_ns;
        uint64_t drain_ns;
        uint64_t checkpoint_ns;
        uint64_t turn_ns;
        uint64_t rescan_ns;
        uint64_t end_ns;
        /* Its counters' timers follow its drains. */
        bool is_timed;
};

struct run {
        struct run_setup setup;
        enum run_state state;
        /* The store has the run, so it has a result however it ends. */
        bool is_stored;
        /* Jobs and writes that will call back. */
        size_t n_pending;
        struct error error;

        struct plan *plan;
        struct run_target target;
        struct counter_set *set;
        struct counts counts;
        struct thread_rows threads;
        /* NULL unless it has rows for cgroups. */
        struct cgroups *cgroups;
        /* NULL unless it records samples. */
        struct recording *recording;
        struct profiler profiler;
        /* Tells threads that hold its counters that they count. NULL until one is handed some. */
        struct beacon *beacon;

        struct schedule schedule;
        struct timer timer;
        struct job job;
        /* The job's, while that is in the worker. */
        struct error job_error;
        TAILQ_ENTRY(run) link;
};

/* peer has started it, and is NULL for one that is to be recovered. NULL without memory. */
struct run *run_new(const struct run_setup *setup, const struct peer *peer, bool by_operator);
void run_free(struct run *run);

/* Once its owner has set plan and target.process. Ends in on_started, or else in on_closed. */
void run_open(struct run *run);
/* Instead of opening: goes on where the last daemon left it, or else ends it. Blocks. */
void run_recover(struct run *run, struct unfinished_run *unfinished, const struct record *record,
                 struct kept_descriptor *kept, size_t n_kept);
/* Says whether that has changed its result's state. One that is still opening starts so. */
bool run_set_paused(struct run *run, bool paused);
/* The same for its profile alone. */
void run_set_profile_paused(struct run *run, bool paused);

/* Does nothing unless it is counting. */
void run_end(struct run *run, enum ending ending);
/* Ends one that is not stored. Its start fails with err, or with NULL for lack of memory. */
void run_abort(struct run *run, const struct error *err);
/* Whether it counts, and would go on through a crash or a restart. */
bool run_survives(const struct run *run);
/* Closes one that survives, and leaves it counting for the next daemon. */
void run_hand_over(struct run *run);

/* It does not close while it is held. */
static inline void run_hold(struct run *run)
{
        run->n_pending++;
}
/* Only from a callback of the loop. The run may be gone after this. */
void run_release(struct run *run);

/* The result of one that is stored, brought up to now. */
const struct result *run_read(struct run *run);
/* The same, as of its last reading. */
const struct result *run_report(struct run *run);
/* So that a query finds every interval that has ended. */
void run_store_intervals(struct run *run);
/* Gives the store all that it does not have. done may be NULL, and is given the run. */
int run_checkpoint(struct run *run, store_written *done);
