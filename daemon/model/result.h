/*
 * What a run has counted.
 *
 * Counts stand in a grid of events by rows, one event's rows together. A row is a CPU, except that
 * a task target has a single row and no CPUs. Totals and intervals share that layout.
 */
#pragma once

#include "daemon/model/cgroup_rows.h"
#include "daemon/model/field.h"

enum state {
        STATE_STAGED,
        STATE_QUEUED,
        STATE_RUNNING,
        STATE_PAUSED,
        STATE_STOPPED
};

enum ending {
        ENDING_NONE,
        ENDING_STOPPED,
        ENDING_DURATION,
        ENDING_TARGET_EXITED,
        ENDING_DISCONNECTED,
        ENDING_LIMIT,
        ENDING_STORAGE,
        ENDING_SHUTDOWN,
        ENDING_INTERRUPTED,
};

enum gap_cause {
        GAP_PAUSED,
        GAP_CPU_OFFLINE,
        GAP_THROTTLED,
        /* The kernel stops counting at the exec of a setuid program. */
        GAP_PRIVILEGED_EXEC,
        /* Threads came and went too fast to be sure of having attached to all. */
        GAP_THREADS_MISSED,
        /* A pinned event lost its counter, or a counter could not be read. */
        GAP_COUNTER_LOST,
        /* The profile took no samples. It says nothing of the counts. */
        GAP_NOT_PROFILED,
};

extern const char *const state_names[STATE_STOPPED + 1];
/* NULL for ENDING_NONE. */
extern const char *const ending_names[ENDING_INTERRUPTED + 1];
extern const char *const gap_cause_names[GAP_NOT_PROFILED + 1];

struct gap {
        uint64_t from_ns;
        uint64_t to_ns;
        enum gap_cause cause;
        /* A CPU list, or NULL for the whole target. */
        char *cpus;
};

struct result_event {
        char *name;
        char *unit;
        double scale;
        /* Why the count is unknown, or NULL. */
        char *reason;
        /* The part of the count that child processes made. */
        bool has_children;
        uint64_t children;
        bool sampled;
        uint64_t samples;
        uint64_t lost;
        uint64_t throttled;
        /* The part of the count that is in none of the timebase's samples. */
        bool has_remainder;
        uint64_t remainder;
        /* Once a sampled run has ended: the part of the raw count that no sample stands for. */
        bool has_unsampled;
        uint64_t unsampled;
        /* The threads that exited meanwhile, each with up to a period of that. */
        uint64_t exits;
};

/* Its value is worked out when it is shown, so that one definition serves any span of the run. */
struct metric {
        char *name;
        char *unit;
        /* Over the run's events by index. NULL if it cannot be had here, and then reason says why.
         */
        char *formula;
        char *reason;
};

struct result_thread {
        pid_t tid;
        char name[16];
        /* By event. */
        struct count *counts;
};

struct result {
        uint64_t session;
        enum state state;
        /* 0 before the first run, when there are no events and no start time either. */
        uint32_t run;
        enum ending ending;
        int64_t started_at_us;
        uint64_t elapsed_ns;

        struct result_event *events;
        size_t n_events;
        /* Each row's CPU, or NULL. */
        int *cpus;
        size_t n_rows;
        struct count *totals;
        /* Of those CPUs: see aggregation.h. NULL for a task, and for a run that an old pmud made.
         */
        char *topology;

        /* These three grow by ARRAY_APPEND. */
        struct metric *metrics;
        size_t n_metrics;
        struct gap *gaps;
        size_t n_gaps;
        struct result_thread *threads;
        size_t n_threads;
        struct cgroup_rows cgroups;
        /* More about the ending, or NULL. */
        char *reason;
};

/*
 * In the order in which they are stored, both as columns and in the blob of a live run. An event's
 * flags have no column: the column that follows is NULL instead.
 */
extern const struct field result_event_fields[];
extern const struct field metric_fields[];
extern const struct field gap_fields[];

/* One interval of a run, or several that are summed. All of it is borrowed. */
struct interval_counts {
        /* Says which events, CPUs and metrics there are. */
        const struct result *layout;
        uint64_t from_ns;
        uint64_t time_ns;
        const struct count *grid;
        /* May be NULL. */
        const struct cgroup_rows *cgroups;
};

/* So many empty counts, which the caller frees. NULL without memory. */
struct count *counts_new(size_t n);

/* With zeroed events and empty totals. Without cpus, n_rows must be 1. NULL without memory. */
struct result *result_new(size_t n_events, const int *cpus, size_t n_rows);
struct result *result_copy(const struct result *result);
void result_free(struct result *result);
DEFINE_CLEANUP(struct result, result_free)

/* These append copies. */
int metrics_add(struct metric **metrics, size_t *n_metrics, const struct metric *metric);
int result_add_gap(struct result *result, const struct gap *gap);
/* Joins it to a known gap of the same cause and CPUs, if they touch. */
void result_note_gap(struct result *result, const struct gap *gap);
/* Its counts start empty. NULL without memory. */
struct result_thread *result_add_thread(struct result *result, pid_t tid, const char *name);

void metrics_free(struct metric *metrics, size_t n_metrics);

/* One event's sum over the rows of a grid: the totals, or an interval's. */
static inline struct count result_sum(const struct result *result, const struct count *grid,
                                      size_t event)
{
        return count_combine(grid + event * result->n_rows, result->n_rows);
}
