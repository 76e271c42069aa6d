/* What a client asks to have measured. Its types and ranges are checked; its names are not yet. */
#pragma once

#include "daemon/model/field.h"
#include "proto/cpuset.h"

enum claim {
        CLAIM_SHARED,
        CLAIM_EXCLUSIVE,
        CLAIM_BACKGROUND
};
enum fit {
        FIT_MULTIPLEX,
        FIT_ROTATE,
        FIT_EXACT
};
/* How a sample's callers are found. */
enum unwind {
        UNWIND_FP,
        UNWIND_DWARF,
        UNWIND_AUTO
};
enum target_kind {
        TARGET_CPUS,
        TARGET_PID,
        TARGET_TID,
        TARGET_CGROUP,
        TARGET_SELF
};

extern const char *const claim_names[CLAIM_BACKGROUND + 1];
extern const char *const fit_names[FIT_EXACT + 1];
extern const char *const unwind_names[UNWIND_AUTO + 1];
extern const char *const target_kind_names[TARGET_SELF + 1];

struct target {
        enum target_kind kind;
        bool all_cpus;
        struct cpuset cpus;
        /* The pid or tid, in the caller's pid namespace. */
        pid_t id;
        /* Several processes, in place of id. */
        pid_t *pids;
        size_t n_pids;
        /* With the descendants that they have at the start. */
        bool tree;
        /* If it is a pattern, the totals are those of the cgroup before the first wildcard. */
        char *cgroup;
        bool per_cgroup;
        /* How many levels of cgroups have rows. 0: see target_cgroup_levels(). */
        uint32_t depth;
        uint32_t max_cgroups;
        bool self;
        bool on_exec;
        bool children;
        bool per_thread;
        /* Tell the children's part of hardware events too, which takes twice the counters. */
        bool split_children;
};

/* The first, if it names several. */
static inline pid_t target_id(const struct target *target)
{
        return target->n_pids > 0 ? target->pids[0] : target->id;
}

static inline bool target_is_task(const struct target *target)
{
        return target->kind != TARGET_CPUS && target->kind != TARGET_CGROUP;
}

#define CGROUP_WILDCARDS "*?"

/* 0 if it has no rows for cgroups. */
static inline unsigned target_cgroup_levels(const struct target *target)
{
        if (target->cgroup && strpbrk(target->cgroup, CGROUP_WILDCARDS))
                return target->depth ?: 1;
        return target->per_cgroup ? (target->depth ?: 2) : 0;
}

/* One entry of `events`. Its text may name several, as in "a,{b,c}". */
struct event_request {
        char *text;
        /* At most one of the two is set, and then the event is sampled. */
        uint64_t period;
        uint64_t frequency_hz;
        /* Without either of those, it is sampled at the rate that the plan chooses. */
        bool sample;
        bool pc;
        bool callchain;
        /* A plan settles UNWIND_AUTO. */
        enum unwind unwind;
        /* How much of the stack is copied for the unwind tables. 0: the default. */
        uint32_t stack_bytes;
        bool branches;
        /* It is sampled by the CPUs' clocks: see cpu_clocks.h. */
        bool short_lived;
        /* A plan sets it for the event off-cpu: see waits.h. */
        bool off_cpu;
        bool timebase;
        bool follow;
        bool pinned;
        /* For tracepoints, in the kernel's syntax. NULL: none. */
        char *filter;
        /* In the plan of a profile: the counted event that it stands for, from 1. */
        size_t counted_event;
};

static inline bool event_request_is_sampled(const struct event_request *request)
{
        return request->period > 0 || request->frequency_hz > 0 || request->sample;
}

struct label {
        char *key;
        char *value;
};

extern const struct field label_fields[];

void labels_free(struct label *labels, size_t n_labels);
/* Appends a copy. */
int labels_add(struct label **labels, size_t *n_labels, const char *key, const char *value);

struct config {
        /* Neither `events` nor `metrics` was given. */
        bool default_events;
        struct event_request *events;
        size_t n_events;
        char **metrics;
        size_t n_metrics;
        /* Also report the obvious metrics of the events at hand. */
        bool auto_metrics;
        struct target target;
        uint32_t interval_ms;
        /* 0: none. */
        uint64_t duration_ms;
        /* Counting begins this long after the start. */
        uint64_t delay_ms;
        /* How many of the lists of cache events to add, as by perf stat -d. */
        unsigned detail;
        enum claim claim;
        enum fit fit;
        uint32_t slice_ms;
        /* Under rotation: the one turn that the run counts, throughout. 0: all. */
        uint32_t turn;
        bool attached;
        /* 0: sized from the rate. */
        uint32_t buffer_kb;
        /* The target is sampled beside the counts: see plan/profile.h. */
        bool profile;
        uint32_t profile_hz;
        /* How long its samples stay, as written and in seconds. NULL and 0: as long as the counts.
         */
        char *keep;
        uint64_t keep_s;
        char *name;
        struct label *labels;
        size_t n_labels;
        /* What to record as the measured command. NULL: the command line of the target or caller.
         */
        char *command;
        /* All of the above as canonical JSON, which is how a config is stored and compared. */
        char *text;
        /* A hash of the fields that may not change after the first run. */
        uint64_t fixed_hash;
};

/* No common timer divides it. */
#define DEFAULT_PROFILE_HZ 49

/* Ten years. */
#define MAX_DURATION_MS UINT64_C(315360000000)

extern const struct field config_fields[];
extern const struct field config_target_fields[];
extern const struct field config_event_fields[];
void config_free(struct config *config);
DEFINE_CLEANUP(struct config, config_free)

/* Reads config.text back. The RPC layer provides it, so that sessions need no JSON. */
struct error;
typedef int config_decoder(struct config **ret, const char *text, struct error *err);
