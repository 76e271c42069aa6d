/*
 * The session layer's own view of its objects.
 *
 * The store knows every session. One is in memory only while it runs, is being asked about, is
 * subscribed to, or has just been staged. While a session is between states, operations on it are
 * parked, so that each finds it at rest.
 */
#pragma once

#include "daemon/session/account.h"
#include "daemon/session/arbiter.h"
#include "daemon/session/client.h"

TAILQ_HEAD(operation_list, operation);
struct session;

/* Hears of all sessions. It must not call back into the session layer. */
struct observer {
        bool (*is_watching)(struct observer *observer, const struct session *session);
        void (*on_interval)(struct observer *observer, const struct session *session,
                            const struct interval_counts *interval);
        void (*on_deleted)(struct observer *observer, const struct session *session);
};

struct manager {
        struct runtime runtime;
        config_decoder *decode_config;
        /* May be NULL. */
        struct observer *observer;
        struct policy policy;
        uid_t uid;
        struct accounts accounts;
        struct arbiter arbiter;
        bool arbitrating;

        /* Newest first. */
        TAILQ_HEAD(session_list, session) sessions;
        /* While this is not 0, no session leaves memory. */
        unsigned n_visitors;
        /* How many have changed and then left memory, and the ids of the latest. */
        uint64_t n_forgotten;
        uint64_t forgotten[256];

        /* The daemon itself, which runs the always-on sessions and hears of their states. */
        struct client *own_client;
        TAILQ_HEAD(, always_on) always_on;

        /* Operations and runs, for which a shutdown waits. */
        size_t n_outstanding;
        bool closing;
        bool keep_runs;
        void (*on_closed)(void *context);
        void *closed_context;
        struct timer closed_timer;
};

struct client {
        struct manager *manager;
        struct peer peer;
        struct account *account;
        /* Looked up by its first stage that needs them. */
        char *user;
        char *command;
        /* NULL once it has hung up. */
        const struct listener *listener;
        void *context;
        size_t n_references;
        size_t n_subscriptions;
};

struct subscription {
        struct client *client;
        TAILQ_ENTRY(subscription) link;
};

/* How a session's current run came to be, and its place on the PMU. */
struct admission {
        /* Who started it. NULL once that has hung up. */
        struct client *client;
        /* The start call, until it is answered. */
        struct operation *start;
        struct reservation reservation;
        /* It is in only while the other holds, and yields whatever the run's claim. */
        struct reservation profile;
        /* 0: it does not queue. */
        uint64_t wait_until_ns;
        int64_t queued_at_us;
        struct timer timer;
};

struct session {
        struct manager *manager;
        struct record *record;
        struct account *account;
        /* Decoded when first needed. */
        struct config *config;
        /* Left by the stage for the first start. */
        struct plan *plan;
        struct process *process;

        struct run *run;
        struct admission admission;
        /* That of the last run, if it ended while the session was in memory. */
        struct result *last_result;
        /* The store has that, but has not managed to write it. */
        bool unsaved;
        /* Its last start was taken out of the queue by a stop. */
        bool cancelled;
        bool deleted;
        /* It was staged, run or deleted since it came into memory. */
        bool changed;

        size_t n_references;
        /* An operation that is changing it, and those that wait for it to be at rest. */
        struct operation *changer;
        struct operation_list parked;
        /* Calls of stop and wait, until the run has closed. */
        struct operation_list waiters;
        TAILQ_HEAD(, subscription) subscriptions;
        TAILQ_ENTRY(session) link;
};

/* client.c */

/* Checks and counts nothing. NULL without memory. */
struct client *client_make(struct manager *manager, const struct peer *peer,
                           const struct listener *listener, void *context);
void client_unref(struct client *client);
bool client_may_see(const struct client *client, const struct session *session);
/* Whether the account may store more. */
int manager_check_storage(struct manager *manager, const struct account *account,
                          struct error *err);

/* session.c */

/* With one reference. Takes the record, even if it fails. NULL without memory. */
struct session *session_new(struct manager *manager, struct record *record);
void session_free(struct session *session);
struct session *session_ref(struct session *session);
/* It may then leave memory, and so may other sessions that nobody refers to. */
void session_unref(struct session *session);
struct session *session_find(const struct manager *manager, uint64_t id);

static inline uint64_t session_id(const struct session *session)
{
        return session->record->session;
}

enum state session_state(const struct session *session);
int session_decode_config(struct session *session, struct error *err);
void session_drop_plan(struct session *session);

int session_subscribe(struct session *session, struct client *client, struct error *err);
/* client NULL: everybody. */
void session_unsubscribe(struct session *session, const struct client *client);
void session_announce_state(const struct session *session, const struct result *result);
/* err says why there is no recording. */
void session_announce_firing(const struct session *session, const struct firing *firing,
                             const struct error *err);
void session_announce_interval(void *context, const struct interval_counts *interval);

/* Calls visit for each session in memory, whichever leave meanwhile. */
void manager_visit(struct manager *manager, void (*visit)(struct session *session, void *context),
                   void *context);
/*
 * Whether it may have left memory since n_forgotten was so high. What the store has said of it
 * meanwhile is then stale.
 */
bool manager_has_forgotten(const struct manager *manager, uint64_t id, uint64_t since);
/* One that n_outstanding counted is over. */
void manager_release(struct manager *manager);

/* holders.c */

/* The reservation borrows from all three. process may be NULL. */
void reservation_describe(struct reservation *reservation, const struct config *config,
                          const struct plan *plan, const struct process *process);

/* Words the `busy` error. */
void holders_explain(const struct holder *holders, size_t n_holders, bool waited,
                     struct error *err);

/* stop.c */

/* Answers the waiters, or only those of one client. err is for calls of stop. */
void session_answer_waiters(struct session *session, const struct client *client,
                            const struct error *err);
/* Ends its run if that is no longer wanted: its client is gone, or the daemon is going. */
void session_end_if_unwanted(struct session *session);

/* always_on.c */

int always_on_init(struct manager *manager);
void always_on_clear(struct manager *manager);
