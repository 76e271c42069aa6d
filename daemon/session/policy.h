/* Who may do what, and how much of it. */
#pragma once

#include "daemon/priv/process.h"

/* A forgotten role denies. */
enum role {
        ROLE_NONE,
        ROLE_USER,
        ROLE_OPERATOR
};

/* Both arrays grow by ARRAY_APPEND. */
struct members {
        uid_t *uids;
        size_t n_uids;
        gid_t *gids;
        size_t n_gids;
};

/* For each uid. The names are the keys of the configuration file's [limits]. 0: no limit. */
struct limits {
        uint64_t connections;
        /* Queued, running or paused at once. */
        uint64_t sessions;
        uint64_t descriptors;
        uint64_t drains_per_second;
        uint64_t stored_bytes;
        /* What a single run may store. */
        uint64_t run_bytes;
};

struct policy {
        struct members users;
        struct members operators;
        /* As configured, to tell a stranger what to ask for. */
        char *users_text;
        struct limits limits;
};

void policy_clear(struct policy *policy);
enum role policy_role(const struct policy *policy, const struct peer *peer, uid_t daemon_uid);

struct plan;

/* Whether the role may measure such a target at all. The process itself is checked apart. */
int policy_check_config(enum role role, const struct config *config, struct error *err);
int policy_check_events(enum role role, const struct plan *plan, struct error *err);
