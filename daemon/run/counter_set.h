/* Counters as runs use them: shared by identical runs, on while any counts, kept through a kill. */
#pragma once

#include "daemon/run/runtime.h"

struct counter_set {
        struct runtime *runtime;
        /* Unique within a boot, since it also names the descriptors in the fd store. */
        uint64_t id;
        uint64_t share_key;
        struct plan *plan;
        struct worker *worker;
        /* Of its first user, whose descriptors and turns in the worker it takes. */
        uid_t uid;
        struct budget *budget;
        /* Set once, by the first job that succeeds in opening them. */
        struct counters *counters;
        size_t n_users;
        /* The users that are counting. */
        size_t n_active;
        /* The start of the run with which latecomers fall in step. */
        uint64_t origin_ns;
        /* How many descriptors the fd store has, and whether they stay there after the close. */
        size_t n_kept;
        bool stays_kept;
        bool rescanning;
        /* When vacant CPUs were last looked for. */
        uint64_t rescanned_ns;
        struct job close_job;
        TAILQ_ENTRY(counter_set) link;
};

/* Runs with the same key, if it is not 0, use the same counters. */
uint64_t counter_set_share_key(const struct config *config, const struct plan *plan);
/* Joins the set with that key, or makes one. NULL without memory. */
struct counter_set *counter_set_acquire(struct runtime *runtime, const struct config *config,
                                        struct plan *plan, uid_t uid, struct budget *budget);
/* For the set's plan, with nothing open yet. NULL without memory. */
struct counters *counter_set_new_counters(const struct counter_set *set);
/* Jobs that touch its counters go through here, which keeps them in order. */
void counter_set_submit(struct counter_set *set, struct job *job);
/* The last user's release closes the counters. The job is submitted after that. */
void counter_set_release(struct counter_set *set, struct job *then);
/* Closes the list's group sets off the loop, and empties it. */
void counter_set_discard(struct counter_set *set, struct group_set_list *group_sets);

/* Brings the readings up to now, and returns the time from which the new user counts. */
uint64_t counter_set_activate(struct counter_set *set, bool at_exec);
/* Returns the time up to which the user has counted. The readings are still to be brought up. */
uint64_t counter_set_deactivate(struct counter_set *set);

/* Hands the descriptors to the fd store, in place of earlier ones, if that has room. */
void counter_set_keep(struct counter_set *set, bool may_fill);
bool counter_set_is_kept(const struct counter_set *set);
/* Goes on with those that the last daemon kept under that id. Each that is taken becomes -1. */
int counter_set_restore(struct counter_set *set, uint64_t id, struct cursor *snapshot,
                        struct kept_descriptor *kept, size_t n_kept);
/* After the last restore: drops the kept descriptors that no set has taken. */
void counter_sets_settle(struct runtime *runtime, const struct kept_descriptor *kept,
                         size_t n_kept);
