/* The run that is being exported, and its intervals, samples and stacks, a page at a time. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/base/range.h"
#include "client/pmuctl/export/json_index.h"
#include "client/pmuctl/profile/activity.h"
#include "client/pmuctl/profile/filter.h"
#include "proto/cpuset.h"

struct source_options {
        struct range_options range;
        struct filter_options filter;
        uint64_t step_ns;
        bool sum_cpus;
        bool inlines;
        /* As the protocol has it, or NULL for each CPU. */
        const char *per;
};

/* What an export adds to the answer of session.get. */
struct export_info {
        struct {
                struct json_integer *from_ns, *to_ns, *step_ns, *trimmed_ns;
                /* Whatever keeps the export from being the whole run. */
                JSON_ARRAY(struct json_text) notes;
        } keys;
};

struct source {
        struct cli *cli;
        const struct source_options *options;
        /* The first has the second under `export`. */
        struct rpc_session_detail *run;
        struct export_info *export;
        int64_t started_at_us;
        /* Those that are counted apart: none for a process. */
        struct cpuset cpus;
        /* The part of the run that was asked for and is still stored. */
        uint64_t from_ns;
        uint64_t to_ns;

        /* The session, the run and the range. */
        struct rpc_params *params;
        /* After source_stacks(): the totals of the event whose stacks they were. */
        struct rpc_event_count *profiled_event;
        /* Set it for intervals that have their peaks. */
        bool with_peaks;
        /* For intervals, and for stacks. */
        bool with_cgroups;
        /* Set it for stacks of wall time wherever the run has that, and no event is chosen. */
        bool prefers_wall;
        /* From the first stack on: they are of wall time, or at least their periods are waits. */
        bool is_wall;
        bool is_thread_time;
        bool trimming_noted;
        struct activity *activity;
};

/* The source starts zeroed. */
int source_open(struct source *source, struct cli *cli, const char *id,
                const struct source_options *options, struct error *err);
void source_clear(struct source *source);

/* For a call about the run and the range. The caller puts them. */
struct rpc_params *source_params(const struct source *source, size_t limit);

/* "nightly (session 7.2)". The caller frees it. */
char *source_title(const struct source *source);
/* "process 12 on CPUs 0-3", or "" if samples are not filtered so. The caller frees it. */
char *source_describe_filter(const struct source *source);
/* Whether a mark or a gap touches the range. */
bool source_overlaps(const struct source *source, uint64_t from_ns, uint64_t to_ns);

typedef int item_handler(struct rpc_interval *item, void *context, struct error *err);
typedef int value_handler(const struct value *item, void *context, struct error *err);

int source_intervals(struct source *source, uint64_t step_ns, bool per_cpu, item_handler *handle,
                     void *context, struct error *err);
/* These two are for millions of items, which they leave in the text of their page. */
int source_interval_values(struct source *source, uint64_t step_ns, bool per_cpu,
                           value_handler *handle, void *context, struct error *err);
int source_samples(struct source *source, value_handler *handle, void *context, struct error *err);
/* The samples refer to the places of their page, which begin_page gets before them. */
int source_placed_samples(struct source *source, value_handler *begin_page, value_handler *handle,
                          void *context, struct error *err);

/* Those that are alike come once in a page. end_page gets it after them, for its occurrences. */
int source_distinct_samples(struct source *source, value_handler *handle, value_handler *end_page,
                            void *context, struct error *err);

/* A row of session.profile by stack. */
struct stack {
        /* Or "[other]" for those that the daemon had no room for, or "[unsampled]". */
        const char *process;
        /* NULL unless the source is with_cgroups. */
        const char *cgroup;
        uint64_t n_samples;
        uint64_t period;
        /* Outermost first. The stacks of a page share them. */
        struct rpc_frame **frames;
        size_t n_frames;
};

typedef int stack_handler(const struct stack *stack, void *context, struct error *err);

/* Those of one event. With addresses, they have their lines and inlined functions too. */
int source_stacks(struct source *source, bool addresses, stack_handler *handle, void *context,
                  struct error *err);
