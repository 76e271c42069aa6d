/* One client's requests, taken in order, and their answers. Only this directory includes this. */
#pragma once

#include <json-c/json.h>

#include "daemon/rpc/pool.h"
#include "daemon/rpc/server.h"
#include "daemon/rpc/wire.h"
#include "daemon/session/client.h"
#include "proto/framer.h"

struct connection_list {
        TAILQ_HEAD(, connection) members;
        size_t n_members;
};

/* What the connections of one server have in common. */
struct server_state {
        struct services services;
        struct pool *pool;
        json_tokener *tokener;
        uint64_t started_ns;

        /* Every connection is on one of these, oldest first. */
        struct connection_list admitted;
        struct connection_list refused;
        /* Closed, with calls still under way. */
        struct connection_list abandoned;

        size_t n_waiting_calls;
        uint64_t eviction_logged_ns;
        bool is_stopping;
        /* Runs whenever a connection has been freed. */
        void (*on_connection_freed)(struct server_state *shared);
};

enum connection_state {
        CONNECTION_SERVING,
        /* The rest of a bad line is being skipped. */
        CONNECTION_SKIPPING,
        /* It takes no more requests, and closes when the client does or its time is up. */
        CONNECTION_LEAVING,
        /* It closes in its next turn. */
        CONNECTION_DROPPED,
        CONNECTION_CLOSED,
};

struct connection {
        struct server_state *shared;
        struct connection_list *list;
        TAILQ_ENTRY(connection) link;
        struct pool_member member;
        struct wire wire;
        enum connection_state state;
        struct event *deadline;
        uint64_t deadline_ns;

        /* Until it closes, it has one of these two. */
        struct client *client;
        struct error *refusal;

        struct framer framer;
        /* The batch whose next element is the next input. */
        struct batch *batch;
        /* Those that wait for their last answer, and what they hold. */
        LIST_HEAD(, batch) batches;
        size_t batch_bytes;
        size_t n_calls;
        /* The call that later ones may not pass. */
        struct call *current;

        /* What was added to the output since it became full. */
        size_t overflow_bytes;
        uint64_t n_dropped_intervals;
        /* For its notifications. */
        enum aggregation per;
};

extern const struct pool_hooks connection_hooks;
/* What subscribers are sent. Its context is a struct connection. */
extern const struct listener notifications;

/* Takes fd. The connection frees itself. Without refusal, the session layer decides. */
int connection_new(struct server_state *shared, int fd, const struct peer *peer,
                   const struct error *refusal);
/* Closes it at once, and tells the client why if that can be done without waiting. */
void connection_abort(struct connection *connection, const struct error *why);
/* Answers what has come already, and then closes. */
void connection_finish(struct connection *connection);

/* Whether it has so much to send that it should be given no more. */
bool connection_is_full(const struct connection *connection);
/* Whether anybody will read what is written to it. */
bool connection_has_reader(const struct connection *connection);
/* Must follow a call's end, and any addition to the output. Does not enter the session layer. */
void connection_changed(struct connection *connection, size_t added_bytes);
