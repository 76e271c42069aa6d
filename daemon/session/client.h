/* One connection, as sessions see it, and all that it may ask of them. */
#pragma once

#include "daemon/model/aggregation.h"
#include "daemon/model/trigger.h"
#include "daemon/run/inside.h"
#include "daemon/session/manager.h"

struct client;
struct reservation;

/* For subscriptions. They must not call back into the session layer. */
struct listener {
        void (*on_interval)(void *context, const struct interval_counts *interval);
        void (*on_state)(void *context, const struct result *result);
        void (*on_firing)(void *context, const struct firing *firing, const struct error *err);
};

/* Fails with `denied` or `limit`, and logs that. Copies the peer. */
int client_new(struct client **ret, struct manager *manager, const struct peer *peer,
               const struct listener *listener, void *context, struct error *err);
/*
 * The connection is gone: its attached runs stop, its queued starts leave the queue and its
 * listener is not called again. Its requests still finish, some of them later.
 */
void client_hang_up(struct client *client);

/* Follows reloads, so it may have become ROLE_NONE. */
enum role client_role(const struct client *client);
struct viewer client_viewer(const struct client *client);
/* Fails with `limit` if its uid has no room to store more. */
int client_check_storage(const struct client *client, struct error *err);
/* Whether it is subscribed to a session that is queued or running. */
bool client_is_listening(const struct client *client);

/*
 * The runs under way, then the queue in order: all, or those that are in a reservation's way. The
 * caller frees the array.
 */
int holders_gather(const struct client *client, const struct reservation *reservation,
                   struct holder **ret, size_t *n_ret);

/* What a call gives. Only the fields named beside that call are set, and only until it returns. */
struct answer {
        /* NULL on success. */
        const struct error *error;
        /* With `busy`, and in a plan that could not start now. */
        const struct holder *holders;
        size_t n_holders;

        uint64_t session;
        enum state state;
        uint32_t run;
        /* Also with a `storage` error from stop. */
        const struct result *result;
        const struct plan *plan;
        const struct config *config;
        size_t n_left_out;
        const struct stored_session *stored;
        const struct mark *mark;
        pid_t tid;
        const struct handed_counter *counters;
        size_t n_counters;
        /* Still the session's, like the counters'. */
        int beacon_fd;
        /* How the caller wants CPUs shown. It is for request.finish to set. */
        enum aggregation per;
};

/* Embedded in the caller's own struct. Callbacks must not call back into the session layer. */
struct request {
        /* Runs exactly once, maybe before the call returns. */
        void (*finish)(struct request *request, const struct answer *answer);
        /* Runs at most once, when the call begins to wait and later ones may pass it. */
        void (*on_waiting)(struct request *request);
        /* For the page that client_series() or client_get() reads. May be NULL. */
        struct page_writer *page_writer;
};

#define WAIT_FOREVER UINT64_MAX

/* These copy what they need of const arguments, and take the others. */

/* ref is NULL for a new session. Gives session, state, plan, config, n_left_out and holders. */
void client_stage(struct client *client, struct request *request, const struct session_ref *ref,
                  struct config *config);
/* Gives session, state and run. */
void client_start(struct client *client, struct request *request, const struct session_ref *ref,
                  uint64_t wait_ms);
/* These three give result. */
void client_read(struct client *client, struct request *request, const struct session_ref *ref);
void client_stop(struct client *client, struct request *request, const struct session_ref *ref);
void client_wait(struct client *client, struct request *request, const struct session_ref *ref,
                 uint64_t timeout_ms);
/* Gives result and stored, of which result is the newer. */
void client_get(struct client *client, struct request *request, const struct session_ref *ref);
/* Gives its page to the request's page writer. */
void client_series(struct client *client, struct request *request, const struct session_ref *ref,
                   const struct series_query *query);
/* Gives session, state and run. Lasts through later runs, until the connection closes. */
void client_subscribe(struct client *client, struct request *request,
                      const struct session_ref *ref);
/* Gives mark, and result for its layout. */
void client_mark(struct client *client, struct request *request, const struct session_ref *ref,
                 const char *label, uint64_t units);
/* Gives session, run, plan, config, tid, counters and beacon_fd. */
void client_descriptors(struct client *client, struct request *request,
                        const struct session_ref *ref, pid_t tid, bool twins);
/* Gives session and run. */
void client_add_regions(struct client *client, struct request *request,
                        const struct session_ref *ref, struct region *regions, size_t n_regions);
/* Gives session. */
void client_delete(struct client *client, struct request *request, const struct session_ref *ref);
