/* What one uid is using, against the limits. */
#pragma once

#include <sys/queue.h>

#include "daemon/count/group_set.h"
#include "daemon/session/policy.h"

struct account {
        uid_t uid;
        const struct limits *limits;
        uint64_t n_connections;
        uint64_t n_runs;
        uint64_t drains_per_hour;
        struct budget descriptors;
        /* Only the first is being worked on, so that stages cannot crowd out the uid's stops. */
        TAILQ_HEAD(, preparation) preparations;
        SLIST_ENTRY(account) link;
};

struct accounts {
        SLIST_HEAD(, account) list;
        struct limits limits;
        /* Of all uids together. */
        struct budget descriptors;
};

void accounts_init(struct accounts *accounts, size_t n_descriptors);
void accounts_clear(struct accounts *accounts);
void accounts_set_limits(struct accounts *accounts, const struct limits *limits);
/* It lasts as long as the accounts do. NULL without memory. */
struct account *accounts_get(struct accounts *accounts, uid_t uid);

/* n is 1 or -1. config may be NULL. */
void account_charge_run(struct account *account, const struct config *config, int n);

/* Each says whether there is room for more, and charges nothing. */
int account_check_connection(const struct account *account, struct error *err);
int account_check_run(const struct account *account, const struct config *config,
                      struct error *err);
int account_check_storage(const struct account *account, uint64_t stored_bytes, struct error *err);
int account_check_samples(const struct account *account, uint64_t run_bytes, struct error *err);
