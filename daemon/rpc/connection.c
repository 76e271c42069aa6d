/*
 * All that a connection does, it does in its turn. Answers and notifications, which come from
 * within the session layer, only add to its output and wake it. So the session layer is never
 * entered twice, and a connection is never freed under its caller.
 */
#include "daemon/rpc/connection.h"

#include <sys/socket.h>

#include "daemon/base/log.h"
#include "daemon/rpc/call.h"
#include "proto/text.h"

enum {
        STEPS_PER_TURN = 16,
        /* No request is taken while this much is unsent. */
        FULL_BYTES = 1 << 20,
        /* Answers to waiting calls, and changes of state, still come. This much more is the end. */
        MAX_OVERFLOW_BYTES = 8 << 20,

        /* For a client that is being turned away to send its request, and to read why. */
        LINGER_MS = 5000,
        DISMISS_MS = 1000,
        /* For the requests that a client sent just before it hung up. */
        POSTHUMOUS_MS = 500,
};

static void set_list(struct connection *connection, struct connection_list *list)
{
        if (connection->list) {
                TAILQ_REMOVE(&connection->list->members, connection, link);
                connection->list->n_members--;
        }
        connection->list = list;
        if (list) {
                TAILQ_INSERT_TAIL(&list->members, connection, link);
                list->n_members++;
        }
}

static void wake(struct connection *connection)
{
        pool_wake(connection->shared->pool, &connection->member);
}

static void connection_close(struct connection *connection)
{
        connection->state = CONNECTION_CLOSED;
        set_list(connection, &connection->shared->abandoned);
        wire_close(&connection->wire);
        pool_charge(connection->shared->pool, &connection->member, 0);
        if (connection->deadline)
                event_free(steal(connection->deadline));
        free(steal(connection->refusal));
        batches_discard_replies(connection);
        if (connection->batch)
                batch_release(steal(connection->batch));
        if (connection->client)
                client_hang_up(steal(connection->client));
        wake(connection);
}

static void connection_free(struct connection *connection)
{
        struct server_state *shared = connection->shared;

        set_list(connection, NULL);
        pool_leave(shared->pool, &connection->member);
        free(connection);
        shared->on_connection_freed(shared);
}

void connection_abort(struct connection *connection, const struct error *why)
{
        if (why && connection->state == CONNECTION_SERVING)
                reply_without_id(connection, why);
        wire_flush(&connection->wire);
        connection_close(connection);
}

static void on_deadline(int fd, short what, void *context)
{
        struct connection *connection = context;

        connection_abort(connection, connection->refusal);
}

static void close_within(struct connection *connection, unsigned ms)
{
        uint64_t deadline_ns = monotonic_ns() + ms * NS_PER_MS;
        struct timeval timeout = { ms / 1000, ms % 1000 * 1000 };

        if (!connection->deadline)
                connection->deadline =
                        evtimer_new(connection->shared->services.loop, on_deadline, connection);
        else if (connection->deadline_ns <= deadline_ns)
                return;

        connection->deadline_ns = deadline_ns;
        if (!connection->deadline || event_add(connection->deadline, &timeout) < 0)
                connection->state = CONNECTION_DROPPED;
}

void connection_finish(struct connection *connection)
{
        shutdown(connection->wire.fd, SHUT_RD);
        close_within(connection, DISMISS_MS);
        wake(connection);
}

/* Closing now would fail the client's next write, and it might never read the reason. */
static void begin_leaving(struct connection *connection)
{
        if (connection->state < CONNECTION_LEAVING)
                connection->state = CONNECTION_LEAVING;
        close_within(connection, LINGER_MS);
}

bool connection_is_full(const struct connection *connection)
{
        size_t limit = pool_is_tight(connection->shared->pool) ? POOL_FREE_BYTES / 4 : FULL_BYTES;

        return wire_unsent_size(&connection->wire) > limit;
}

bool connection_has_reader(const struct connection *connection)
{
        return connection->state < CONNECTION_DROPPED && !connection->wire.peer_is_gone;
}

/* Once a second at most, lest the journal's rate limit come to swallow the lines that matter. */
static void log_eviction(struct server_state *shared, uid_t uid)
{
        uint64_t now_ns = monotonic_ns();

        if (now_ns < shared->eviction_logged_ns + NS_PER_S)
                return;
        shared->eviction_logged_ns = now_ns;
        log_info("dropping connections of uid %u that hold too much unread or unfinished data",
                 uid);
}

static void on_evict(struct pool_member *member)
{
        struct connection *connection = CONTAINER_OF(member, struct connection, member);
        struct error err = { 0 };

        log_eviction(connection->shared, member->uid);
        if (wire_unsent_size(&connection->wire) == 0) {
                error_format(&err, ERROR_LIMIT, "too much data waits in this user's connections");
                error_hint(&err, "Send each request in one go, and read the answers as they come.");
                reply_write_error(&connection->wire.output, &err);
                wire_flush(&connection->wire);
        }
        wire_discard_output(&connection->wire);
        connection->state = CONNECTION_DROPPED;
}

static void charge(struct connection *connection)
{
        const struct wire *wire = &connection->wire;

        if (connection->state < CONNECTION_DROPPED)
                pool_charge(connection->shared->pool, &connection->member,
                            wire->input.capacity + wire->output.capacity + connection->batch_bytes);
}

void connection_changed(struct connection *connection, size_t added_bytes)
{
        if (wire_unsent_size(&connection->wire) > FULL_BYTES + added_bytes)
                connection->overflow_bytes += added_bytes;
        else
                connection->overflow_bytes = 0;

        if (connection->overflow_bytes > MAX_OVERFLOW_BYTES || connection->wire.output.failed)
                on_evict(&connection->member);
        charge(connection);
        wake(connection);
}

static bool is_held_by_output(const struct connection *connection)
{
        return connection->wire.passed.fds || connection_is_full(connection);
}

static void skip_space(struct wire *wire)
{
        wire_take(wire, framer_skip_space(wire_unread(wire), wire_unread_size(wire)));
}

/* The batch as a whole has passed the framer, so its syntax is right. */
static void take_batch_element(struct connection *connection)
{
        struct wire *wire = &connection->wire;
        struct framer element = { 0 };
        struct error unused;

        skip_space(wire);
        framer_scan(&element, wire_unread(wire), wire_unread_size(wire), true, &unused);
        dispatch(connection, wire_unread(wire), &element);
        wire_take(wire, element.size);

        skip_space(wire);
        if (*wire_unread(wire) == ']')
                batch_release(steal(connection->batch));
        wire_take(wire, 1);
}

static void take_request(struct connection *connection, const struct framer *frame)
{
        struct wire *wire = &connection->wire;

        if (*wire_unread(wire) == '[' && frame->n_values > 1 && !connection->refusal) {
                connection->batch = batch_new(connection);
                if (!connection->batch)
                        connection->state = CONNECTION_DROPPED;
                wire_take(wire, 1);
                return;
        }

        dispatch(connection, wire_unread(wire), frame);
        wire_take(wire, frame->size);
        if (connection->refusal)
                begin_leaving(connection);
}

/*
 * A request that is broken in its first line costs only that line. If it has spanned lines, there
 * is no telling where the next begins, and a piece of this one must not be taken for it.
 */
static void take_broken(struct connection *connection, const struct framer *frame,
                        const struct error *err)
{
        struct wire *wire = &connection->wire;

        if (connection->refusal || memchr(wire_unread(wire), '\n', frame->size))
                begin_leaving(connection);
        else
                connection->state = CONNECTION_SKIPPING;
        wire_take(wire, frame->size);
        reply_without_id(connection, connection->refusal ?: err);
}

static bool take_frame(struct connection *connection)
{
        struct wire *wire = &connection->wire;
        struct error err;

        int r = framer_scan(&connection->framer, wire_unread(wire), wire_unread_size(wire),
                            wire->input_ended, &err);
        if (r == 0)
                return wire_fill(wire);

        struct framer frame = connection->framer;
        connection->framer = (struct framer){ 0 };
        if (r < 0)
                take_broken(connection, &frame, &err);
        else
                take_request(connection, &frame);
        return true;
}

static void skip_to_request(struct connection *connection)
{
        struct wire *wire = &connection->wire;
        const char *text = wire_unread(wire);
        size_t size = wire_unread_size(wire);

        if (connection->state == CONNECTION_SKIPPING) {
                const char *newline = memchr(text, '\n', size);

                if (newline) {
                        size = (size_t)(newline - text);
                        connection->state = CONNECTION_SERVING;
                }
                wire_take(wire, size);
        } else if (connection->state == CONNECTION_LEAVING) {
                wire_take(wire, size);
        }

        if (connection->framer.size == 0) {
                if (strncmp(wire_unread(wire), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
                        wire_take(wire, strlen(BYTE_ORDER_MARK));
                skip_space(wire);
        }
}

/* Takes one request or reads once. Says whether it could do either. */
static bool step(struct connection *connection)
{
        if (connection->state >= CONNECTION_DROPPED)
                return false;

        skip_to_request(connection);
        if (wire_unread_size(&connection->wire) == 0)
                return wire_fill(&connection->wire);
        if (connection->current || is_held_by_output(connection))
                return false;
        if (!connection->batch)
                return take_frame(connection);

        take_batch_element(connection);
        return true;
}

/* Whether there is nothing left for it to do. */
static bool settle(struct connection *connection)
{
        struct wire *wire = &connection->wire;
        bool all_taken = wire->input_ended && wire_unread_size(wire) == 0;
        bool all_answered = connection->n_calls == 0 && wire_unsent_size(wire) == 0;

        if (wire->peer_is_gone && all_taken)
                return true;
        if (wire->peer_is_gone)
                close_within(connection, POSTHUMOUS_MS);
        else if (all_answered && all_taken)
                return connection->state >= CONNECTION_LEAVING || connection->refusal ||
                       connection->shared->is_stopping || !client_is_listening(connection->client);
        else if (all_answered && connection->state == CONNECTION_LEAVING)
                shutdown(wire->fd, SHUT_WR);
        return connection->state == CONNECTION_DROPPED;
}

static void serve(struct connection *connection)
{
        struct wire *wire = &connection->wire;
        unsigned n_steps = 0;

        /* Nobody wants the requests that waited behind answers which it never read. */
        if (wire->peer_is_gone && connection_is_full(connection))
                connection->state = CONNECTION_DROPPED;

        while (n_steps < STEPS_PER_TURN && step(connection))
                n_steps++;

        bool was_held = is_held_by_output(connection);
        wire_flush(wire);
        wire_trim(wire);
        charge(connection);

        if (connection->state == CONNECTION_DROPPED || settle(connection))
                connection_close(connection);
        else if (n_steps == STEPS_PER_TURN || (was_held && !is_held_by_output(connection)))
                wake(connection);
}

static void on_turn(struct pool_member *member)
{
        struct connection *connection = CONTAINER_OF(member, struct connection, member);

        if (connection->state != CONNECTION_CLOSED)
                serve(connection);
        else if (connection->n_calls == 0)
                connection_free(connection);
}

const struct pool_hooks connection_hooks = { .take_turn = on_turn, .evict = on_evict };

static void on_wire_change(struct wire *wire)
{
        wake(CONTAINER_OF(wire, struct connection, wire));
}

static int admit(struct connection *connection, const struct peer *peer,
                 const struct error *refusal)
{
        struct server_state *shared = connection->shared;
        struct error err = { 0 };

        if (!refusal && client_new(&connection->client, shared->services.manager, peer,
                                   &notifications, connection, &err) == 0) {
                set_list(connection, &shared->admitted);
                return 0;
        }

        connection->refusal = malloc(sizeof(*connection->refusal));
        if (!connection->refusal)
                return -ENOMEM;
        *connection->refusal = refusal ? *refusal : err;
        set_list(connection, &shared->refused);
        close_within(connection, LINGER_MS);
        return 0;
}

int connection_new(struct server_state *shared, int fd, const struct peer *peer,
                   const struct error *refusal)
{
        struct connection *connection = calloc(1, sizeof(*connection));
        if (!connection) {
                close(fd);
                return -ENOMEM;
        }

        connection->shared = shared;
        connection->member.uid = peer->uid;
        wake(connection);

        int r = wire_open(&connection->wire, shared->services.loop, fd, on_wire_change);
        if (r >= 0)
                r = admit(connection, peer, refusal);
        if (r < 0)
                connection_close(connection);
        return r;
}
