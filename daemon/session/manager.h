/* Owns every live session. All of it runs on the event loop, which is what serializes clients. */
#pragma once

#include "daemon/run/runtime.h"
#include "daemon/session/policy.h"

struct manager;

struct manager_setup {
        /* What it borrows outlives the manager. */
        struct runtime runtime;
        config_decoder *decode_config;
        /* How many descriptors counters may take, so that some are left for clients. */
        size_t descriptor_budget;
};

/* Takes the policy, leaving the caller's empty. */
int manager_new(struct manager **ret, const struct manager_setup *setup, struct policy *policy);
/* Only after manager_shutdown() has reported, and every client is gone. */
void manager_free(struct manager *manager);

/* Goes on with the runs whose counters were kept and ends the rest. Takes the descriptors. */
int manager_recover(struct manager *manager, struct kept_descriptor *kept, size_t n_kept,
                    struct error *err);

/* Applies to connections that are open, too. Takes the policy. */
void manager_set_policy(struct manager *manager, struct policy *policy);

/*
 * Makes these the always-on sessions: unchanged ones go on, and others start or stop. Each has a
 * name and the background claim. Takes the array and its configs. Failures are logged.
 */
void manager_set_always_on(struct manager *manager, struct config **configs, size_t n_configs);

/*
 * Ends every run that cannot outlive the daemon, refuses new ones, and reports when every request
 * has been answered. With keep_runs, those whose counters are kept go on counting.
 */
void manager_shutdown(struct manager *manager, bool keep_runs, void (*done)(void *context),
                      void *context);

/* Whether a restart now would end no run. */
bool manager_can_restart(const struct manager *manager);

/* A session that runs or waits. What it points to lasts until the manager is next called. */
struct holder {
        /* The caller may see only the claim, uid, user and deadline. The rest is then zeroed. */
        bool foreign;
        uint64_t session;
        uint32_t run;
        const char *name;
        enum state state;
        enum claim claim;
        uid_t uid;
        const char *user;
        /* Of the client that started it. */
        pid_t pid;
        /* When its duration or its wait is over. 0: never. */
        int64_t deadline_us;
        int64_t since_us;
        const struct config *config;
        const char *command;
        bool always_on;
        /* Sessions with the same number read the same counters. 0 while it has none. */
        uint64_t counter_set;
        /* It would go on through a crash or a restart. */
        bool survives_restart;
};

struct manager_health {
        /* Open perf events. */
        size_t n_counters;
        struct drain_health drains;
};

void manager_health(const struct manager *manager, struct manager_health *ret);
