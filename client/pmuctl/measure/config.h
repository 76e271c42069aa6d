/* The options that say what to measure, and the session config that they stand for. */
#pragma once

#include "client/pmuctl/base/field.h"
#include "client/pmuctl/base/options.h"

struct pid_list {
        uint64_t items[LIMIT_PROCESSES];
        size_t n_items;
};

struct config_options {
        struct text_list events;
        /* Each --filter, and the index of the -e before it. */
        struct text_list filters;
        size_t filtered[LIMIT_EVENTS];
        struct text_list metrics;

        bool all_cpus;
        const char *cpus;
        struct pid_list pids;
        uint64_t tid;
        const char *cgroup;
        bool per_cgroup;
        uint64_t depth;
        uint64_t max_cgroups;
        bool tree;
        bool per_thread;
        bool no_inherit;
        bool split_children;

        uint64_t interval_ns;
        uint64_t duration_ns;
        const char *claim;
        const char *fit;
        uint64_t slice_ns;
        const char *name;
        struct text_list labels;
        const char *file;
};

extern const struct option_spec config_specs[];
/* For a uint64_t, and for a struct pid_list. */
int option_tid(void *member, const char *value, struct error *err);
int option_pids(void *member, const char *value, struct error *err);

/* For the struct config_options at that offset. */
#define PER_CGROUP_OPTIONS(at)                                                                     \
        { 0,                                                                                       \
          "per-cgroup",                                                                            \
          NULL,                                                                                    \
          option_flag,                                                                             \
          (at) + offsetof(struct config_options, per_cgroup),                                      \
          "count each cgroup; -G may also be a pattern" },                                         \
                { 0,                                                                               \
                  "depth",                                                                         \
                  "N",                                                                             \
                  option_positive,                                                                 \
                  (at) + offsetof(struct config_options, depth),                                   \
                  "levels of cgroups (2, or 1 for a pattern)" },                                   \
        {                                                                                          \
                0, "max-cgroups", "N", option_positive,                                            \
                        (at) + offsetof(struct config_options, max_cgroups),                       \
                        "how many of them to count at once (256)"                                  \
        }

/*
 * Gives the config of the file, with the other options laid over it. command may be empty. If it is
 * the target, then `target` has `on_exec` and no `pid` yet.
 */
int config_from_options(const struct config_options *options, char *const *command,
                        struct rpc_config **ret, struct error *err);

/* Tells the user of --tree, if the target has descendants that would not be counted. */
void note_left_out(const struct rpc_plan *plan);

bool target_has_cgroup_rows(const struct rpc_target *target);
/* Whether its counts are kept by CPU. */
bool config_has_cpus(const struct rpc_config *config);

/* Adds KEY=VALUE texts to an object of labels. */
void labels_set(struct json_object *object, const struct text_list *labels);

/* Rounded up, so that no time becomes none. */
static inline uint64_t ms_from_ns(uint64_t ns)
{
        return howmany(ns, NS_PER_MS);
}
