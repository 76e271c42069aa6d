/* Counters as runs use them: shared by identical runs, on while any counts, kept through a crash.
 */
#pragma once

#include "daemon/count/counters.h"
#include "daemon/session/session.h"

struct counter_set {
        struct manager *manager;
        /* Unique within a boot, since it also names the descriptors in the keeper. */
        uint64_t id;
        uint64_t share_key;
        struct plan *plan;
        struct worker *worker;
        /* Its first user, whose turns in the worker it takes. */
        uid_t uid;
        /* NULL until a run has opened them. */
        struct counters *counters;
        bool opening;
        size_t n_users;
        /* The users that are counting. */
        size_t n_active;
        bool awaits_exec;
        /* The start of the run with which latecomers fall in step. */
        uint64_t origin_ns;
        /* How many descriptors the keeper has. */
        size_t n_kept;
        /* It is a user's, and may not take all of the keeper's room. */
        bool is_rationed;
        bool surveying;
        /* When vacant CPUs were last looked for. */
        uint64_t surveyed_ns;

        struct job close_job;
        struct job *after_close;
        bool stays_kept;
        TAILQ_ENTRY(counter_set) link;
};

/* Joins the set with that key, if the key is not 0 and there is one. NULL without memory. */
struct counter_set *counter_set_acquire(struct manager *manager, struct plan *plan,
                                        uint64_t share_key, struct worker *worker, uid_t uid);
/* Jobs that touch its counters go through here, which keeps them in order. */
void counter_set_submit(struct counter_set *set, struct job *job);
/* The last user's release closes the counters. Then the job is done, as a plain job of the worker.
 */
void counter_set_release(struct counter_set *set, struct job *then);

/* Brings the readings up to now, and returns the time from which the new user counts. */
uint64_t counter_set_activate(struct counter_set *set);
/* Returns the time up to which the user has counted. The readings are still to be brought up. */
uint64_t counter_set_deactivate(struct counter_set *set);

/* Hands the descriptors to the keeper, in place of earlier ones, if that has room. */
void counter_set_keep(struct counter_set *set);
void counter_set_name(uint64_t id, char ret[static 32]);

/* Closes the list's group sets off the loop, and empties it. */
void counter_set_discard(struct counter_set *set, struct group_set_list *group_sets);
