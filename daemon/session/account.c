#include "daemon/session/account.h"

enum {
        SECONDS_PER_HOUR = 3600,
        MS_PER_HOUR = 1000 * SECONDS_PER_HOUR,
};

void accounts_init(struct accounts *accounts, size_t n_descriptors)
{
        SLIST_INIT(&accounts->list);
        accounts->descriptors.limit = n_descriptors;
        accounts->descriptors.setting = "pmud's limit on open files (LimitNOFILE, ulimit -n)";
}

void accounts_clear(struct accounts *accounts)
{
        struct account *account;

        while ((account = SLIST_FIRST(&accounts->list))) {
                SLIST_REMOVE_HEAD(&accounts->list, link);
                free(account);
        }
}

void accounts_set_limits(struct accounts *accounts, const struct limits *limits)
{
        accounts->limits = *limits;
        for (struct account *account = SLIST_FIRST(&accounts->list); account;
             account = SLIST_NEXT(account, link))
                account->descriptors.limit = limits->descriptors;
}

struct account *accounts_get(struct accounts *accounts, uid_t uid)
{
        struct account *account = SLIST_FIRST(&accounts->list);

        while (account && account->uid != uid)
                account = SLIST_NEXT(account, link);
        if (account)
                return account;

        account = calloc(1, sizeof(*account));
        if (!account)
                return NULL;

        account->uid = uid;
        account->limits = &accounts->limits;
        TAILQ_INIT(&account->preparations);
        account->descriptors.limit = accounts->limits.descriptors;
        account->descriptors.setting = "[limits] descriptors";
        account->descriptors.parent = &accounts->descriptors;
        SLIST_INSERT_HEAD(&accounts->list, account, link);
        return account;
}

static int account_check(const struct account *account, uint64_t wanted, uint64_t limit,
                         const char *setting, const char *remedy, struct error *err)
{
        if (limit == 0 || wanted <= limit)
                return 0;

        error_hint(err, "%s, or have [limits] %s raised in pmud.conf.", remedy, setting);
        return error_set(err, ERROR_LIMIT, "uid %u would exceed [limits] %s = %" PRIu64,
                         account->uid, setting, limit);
}

int account_check_connection(const struct account *account, struct error *err)
{
        return account_check(account, account->n_connections + 1, account->limits->connections,
                             "connections", "Close another connection", err);
}

static uint64_t drains_per_hour(const struct config *config)
{
        return MS_PER_HOUR / config->interval_ms +
               (config->fit == FIT_ROTATE ? MS_PER_HOUR / config->slice_ms : 0);
}

void account_charge_run(struct account *account, const struct config *config, int n)
{
        account->n_runs += (uint64_t)n;
        account->drains_per_hour += config ? (uint64_t)n * drains_per_hour(config) : 0;
}

int account_check_run(const struct account *account, const struct config *config, struct error *err)
{
        uint64_t drains = account->drains_per_hour + drains_per_hour(config);

        int r = account_check(account, account->n_runs + 1, account->limits->sessions, "sessions",
                              "Stop another session", err);
        if (r < 0)
                return r;
        return account_check(account, howmany(drains, SECONDS_PER_HOUR),
                             account->limits->drains_per_second, "drains_per_second",
                             "Choose a longer interval, stop another session", err);
}

int account_check_storage(const struct account *account, uint64_t stored_bytes, struct error *err)
{
        return account_check(account, stored_bytes + 1, account->limits->stored_bytes,
                             "stored_bytes", "Delete some sessions", err);
}

int account_check_samples(const struct account *account, uint64_t run_bytes, struct error *err)
{
        return account_check(account, run_bytes + 1, account->limits->run_bytes, "run_bytes",
                             "Sample less often", err);
}
