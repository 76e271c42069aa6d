/* Answers JSON-RPC on Unix sockets. */
#pragma once

#include "daemon/base/worker.h"
#include "daemon/session/manager.h"

/* All of these outlive the server. */
struct services {
        struct event_base *loop;
        struct manager *manager;
        struct triggers *triggers;
        struct store *store;
        const struct machine *machine;
        struct metric_library *metrics;
        struct priv *priv;
        /* For trying events out, which any user can keep busy. */
        struct worker *prober;
        /* For the daemon's own affairs, which must not wait for that. */
        struct worker *housekeeper;
};

struct server;

/* The loop needs EV_FEATURE_ET and EV_FEATURE_EARLY_CLOSE. */
int server_new(struct server **ret, const struct services *services, size_t max_connections);
/* Only before the loop has run, or after server_close() has reported. */
void server_free(struct server *server);

/* Takes a listening socket, even if it fails. */
int server_listen(struct server *server, int fd);

/* Closes the listeners and refuses further calls. Those under way are still answered. */
void server_stop(struct server *server);
/* Then gives clients a moment to read their answers, and reports when all are gone. */
void server_close(struct server *server, void (*done)(void *context), void *context);
