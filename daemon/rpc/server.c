#include "daemon/rpc/server.h"

#include <sys/socket.h>

#include "daemon/base/log.h"
#include "daemon/rpc/connection.h"

enum {
        ACCEPTS_PER_TURN = 16,
        /* The wait after an accept has failed, mostly for want of descriptors. */
        ACCEPT_PAUSE_US = 100000,
        MAX_REFUSED = 32,
        /* For each uid. They are beyond the session layer's count of its connections. */
        MAX_ABANDONED = 256,
};

struct server {
        struct server_state shared;
        size_t max_connections;
        struct event **listeners;
        size_t n_listeners;
        struct event *resume;
        bool accept_is_failing;
        void (*on_closed)(void *context);
        void *context;
};

DEFINE_CLEANUP(struct server, server_free)

static size_t count_abandoned(const struct server_state *shared, uid_t uid)
{
        const struct connection *connection;
        size_t n = 0;

        TAILQ_FOREACH(connection, &shared->abandoned.members, link)
                n += connection->member.uid == uid && connection->n_calls > 0;
        return n;
}

static int check_room(const struct server *server, uid_t uid, struct error *err)
{
        if (server->shared.admitted.n_members >= server->max_connections) {
                error_hint(err, "Close connections that are not in use. pmud takes at most 8192, "
                                "and at most half of its descriptor limit (LimitNOFILE).");
                return error_set(err, ERROR_LIMIT, "pmud has %zu connections, and can take no more",
                                 server->max_connections);
        }
        if (count_abandoned(&server->shared, uid) >= MAX_ABANDONED) {
                error_hint(err, "Try again in a moment, and wait for answers before hanging up.");
                return error_set(err, ERROR_LIMIT,
                                 "uid %u has hung up on %d calls that are still under way", uid,
                                 MAX_ABANDONED);
        }
        return 0;
}

static int take_connection(struct server *server, int fd)
{
        struct connection_list *refused = &server->shared.refused;
        struct error err = { 0 };
        struct peer peer = { 0 };

        int r = peer_identify(&peer, fd);
        if (r < 0) {
                close(fd);
                return r;
        }

        bool fits = check_room(server, peer.uid, &err) == 0;
        r = connection_new(&server->shared, fd, &peer, fits ? NULL : &err);
        peer_clear(&peer);

        if (refused->n_members > MAX_REFUSED) {
                struct connection *oldest = TAILQ_FIRST(&refused->members);

                connection_abort(oldest, oldest->refusal);
        }
        return r;
}

static void on_resume(int fd, short what, void *context)
{
        struct server *server = context;

        for (size_t i = 0; i < server->n_listeners; i++)
                event_add(server->listeners[i], NULL);
}

/* The listener stays readable, so trying again at once would spin. */
static void pause_accepting(struct server *server, int error)
{
        if (!server->accept_is_failing)
                log_warning("cannot accept connections for now: %s", strerror(error));
        server->accept_is_failing = true;

        for (size_t i = 0; i < server->n_listeners; i++)
                event_del(server->listeners[i]);
        event_add(server->resume, &(struct timeval){ .tv_usec = ACCEPT_PAUSE_US });
}

static void on_connect(int listener, short what, void *context)
{
        struct server *server = context;

        for (unsigned i = 0; i < ACCEPTS_PER_TURN; i++) {
                int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

                if (fd < 0) {
                        if (errno == EAGAIN)
                                server->accept_is_failing = false;
                        else if (errno != ECONNABORTED && errno != EINTR)
                                pause_accepting(server, errno);
                        return;
                }

                int r = take_connection(server, fd);
                if (r < 0)
                        log_warning("cannot take a connection: %s", strerror(-r));
        }
}

static void on_connection_freed(struct server_state *shared)
{
        struct server *server = CONTAINER_OF(shared, struct server, shared);
        size_t n_left = shared->admitted.n_members + shared->refused.n_members +
                        shared->abandoned.n_members;

        if (n_left == 0 && server->on_closed)
                steal(server->on_closed)(server->context);
}

int server_new(struct server **ret, const struct services *services, size_t max_connections)
{
        CLEANUP(server_free) struct server *server = calloc(1, sizeof(*server));
        if (!server)
                return -ENOMEM;

        struct server_state *shared = &server->shared;
        shared->services = *services;
        shared->started_ns = monotonic_ns();
        shared->on_connection_freed = on_connection_freed;
        TAILQ_INIT(&shared->admitted.members);
        TAILQ_INIT(&shared->refused.members);
        TAILQ_INIT(&shared->abandoned.members);
        server->max_connections = max_connections;

        /* json-c counts the innermost value as a level. */
        shared->tokener = json_tokener_new_ex(LIMIT_REQUEST_DEPTH + 1);
        server->resume = evtimer_new(services->loop, on_resume, server);
        if (!shared->tokener || !server->resume)
                return -ENOMEM;

        int r = pool_new(&shared->pool, services->loop, &connection_hooks);
        if (r < 0)
                return r;

        *ret = steal(server);
        return 0;
}

void server_free(struct server *server)
{
        if (!server)
                return;

        server_stop(server);
        pool_free(server->shared.pool);
        if (server->shared.tokener)
                json_tokener_free(server->shared.tokener);
        if (server->resume)
                event_free(server->resume);
        free(server);
}

int server_listen(struct server *server, int fd)
{
        CLEANUP(close) int socket_fd = fd;

        if (evutil_make_socket_nonblocking(fd) < 0)
                return -errno;

        struct event *listener = event_new(server->shared.services.loop, fd, EV_READ | EV_PERSIST,
                                           on_connect, server);
        if (!listener)
                return -ENOMEM;

        struct event **slot = ARRAY_APPEND(server->listeners, server->n_listeners);
        if (!slot) {
                event_free(listener);
                return -ENOMEM;
        }
        *slot = listener;
        socket_fd = -1;
        return event_add(listener, NULL) < 0 ? -ENOMEM : 0;
}

void server_stop(struct server *server)
{
        for (size_t i = 0; i < server->n_listeners; i++) {
                int fd = event_get_fd(server->listeners[i]);

                event_free(server->listeners[i]);
                close(fd);
        }
        free(steal(server->listeners));
        server->n_listeners = 0;
        server->shared.is_stopping = true;
}

void server_close(struct server *server, void (*done)(void *context), void *context)
{
        struct connection *connection;

        server->on_closed = done;
        server->context = context;
        TAILQ_FOREACH(connection, &server->shared.admitted.members, link)
                connection_finish(connection);
        TAILQ_FOREACH(connection, &server->shared.refused.members, link)
                connection_finish(connection);
        on_connection_freed(&server->shared);
}
