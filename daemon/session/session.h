/*
 * The session layer's own view of its objects.
 *
 * The store knows every session. One is in memory only while it runs, is being asked about, is
 * subscribed to, or has just been staged. While a session is between states, operations on it are
 * parked, so that each finds it at rest.
 */
#pragma once

#include "daemon/base/timer.h"
#include "daemon/base/worker.h"
#include "daemon/run/recording.h"
#include "daemon/session/account.h"
#include "daemon/session/arbiter.h"
#include "daemon/session/client.h"

struct always_on;
struct counter_set;
struct operation;
struct run;

TAILQ_HEAD(operation_list, operation);

struct manager {
        struct manager_setup setup;
        struct policy policy;
        uid_t uid;
        struct timers *timers;
        /* Each opens and closes counters in order. What takes long keeps to the second. */
        struct worker *quick_worker;
        struct worker *slow_worker;
        struct accounts accounts;
        struct arbiter arbiter;
        bool arbitrating;
        /* While this is not 0, no session leaves memory. */
        unsigned n_visitors;

        /* Newest first. */
        TAILQ_HEAD(session_list, session) sessions;
        /* How many have changed and then left memory, and the ids of the latest. */
        uint64_t n_forgotten;
        uint64_t forgotten[256];
        TAILQ_HEAD(, counter_set) sets;
        uint64_t last_set_id;
        struct always_on *always_on;
        struct manager_health health;
        struct kallsyms_cache kallsyms;

        /* Operations and runs, for which a shutdown waits. */
        size_t n_outstanding;
        bool closing;
        bool keep_runs;
        void (*on_closed)(void *context);
        void *closed_context;
        struct timer closed_timer;
};

/* Lets the arbiter come to rest, and has each run follow its reservation. */
void manager_arbitrate(struct manager *manager);
/* One that n_outstanding counted is over. */
void manager_release(struct manager *manager);
/* Where a plan's counters are tried, opened and closed. */
struct worker *manager_worker(const struct manager *manager, const struct config *config,
                              const struct plan *plan);
/* Whether the account may store more. */
int manager_check_storage(struct manager *manager, const struct account *account,
                          struct error *err);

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
        /* It is the daemon itself, running the always-on sessions. */
        bool internal;
};

/* Checks and counts nothing. NULL without memory. */
struct client *client_make(struct manager *manager, const struct peer *peer,
                           const struct listener *listener, void *context);
void client_unref(struct client *client);

struct subscription {
        struct client *client;
        TAILQ_ENTRY(subscription) link;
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
        /* That of the last run, if it ended while the session was in memory. */
        struct result *last_result;
        /* The store has that, but has not managed to write it. */
        bool unsaved;
        /* Its last start was taken out of the queue by a stop. */
        bool cancelled;
        /* A new record, or its deletion, is on the way to the store. */
        bool changing;
        bool deleted;
        /* It was staged, run or deleted since it came into memory. */
        bool changed;

        size_t n_references;
        struct operation_list parked;
        TAILQ_HEAD(, subscription) subscriptions;
        TAILQ_ENTRY(session) link;
};

/* With one reference. Takes the record, even if it fails. NULL without memory. */
struct session *session_new(struct manager *manager, struct record *record);
void session_free(struct session *session);
struct session *session_ref(struct session *session);
/* It may then leave memory, and so may other sessions that nobody refers to. */
void session_unref(struct session *session);
/* Calls visit for each session in memory, whichever leave meanwhile. */
void manager_visit(struct manager *manager, void (*visit)(struct session *session, void *context),
                   void *context);
struct session *session_find(const struct manager *manager, uint64_t id);

/*
 * Whether it may have left memory since n_forgotten was so high. What the store has said of it
 * meanwhile is then stale.
 */
bool manager_has_forgotten(const struct manager *manager, uint64_t id, uint64_t since);

static inline uint64_t session_id(const struct session *session)
{
        return session->record->session;
}

enum state session_state(const struct session *session);
int session_decode_config(struct session *session, struct error *err);
void session_drop_plan(struct session *session);

bool session_is_busy(const struct session *session);
/* Lets parked operations go on, as far as the session is at rest. */
void session_resume(struct session *session);

int session_subscribe(struct session *session, struct client *client, struct error *err);
/* client NULL: everybody. */
void session_unsubscribe(struct session *session, const struct client *client);
void session_announce_state(const struct session *session, const struct result *result);
void session_announce_interval(const struct session *session, const struct result *layout,
                               uint64_t from_ns, uint64_t time_ns, const struct count *grid);
