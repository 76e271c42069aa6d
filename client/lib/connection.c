/*
 * Every whole line that has been read is already a message: in its request's slot, in the queue of
 * notifications, or dropped. A failure of the stream sticks, and is reported only once the messages
 * that came before it have been taken.
 */
#include <poll.h>
#include <sys/socket.h>

#include "client/lib/failure.h"
#include "client/lib/socket.h"
#include "proto/limits.h"

enum {
        /* All that has been read and not taken. */
        MAX_HELD_BYTES = 256 << 20,
};

struct awaited {
        TAILQ_ENTRY(awaited) link;
        uint64_t id;
        /* NULL until it comes. */
        struct pmud_message *reply;
};

struct pmud_connection {
        int fd;
        uint64_t last_id;
        /* The beginning of a line, and the descriptors that came with it. */
        struct buffer input;
        struct descriptors descriptors;
        TAILQ_HEAD(, awaited) awaited;
        TAILQ_HEAD(, pmud_message) notifications;
        size_t held_bytes;
        struct pmud_error *failure;
};

DEFINE_CLEANUP(struct pmud_connection, pmud_connection_free)

const char *pmud_version(void)
{
        return PMUD_VERSION;
}

const char *pmud_default_socket(void)
{
        const char *path = secure_getenv("PMUD_SOCKET");

        return path && path[0] ? path : DEFAULT_SOCKET_PATH;
}

int pmud_connect(struct pmud_connection **ret, const char *path, int timeout_ms,
                 struct pmud_error **error)
{
        CLEANUP(pmud_connection_free)
        struct pmud_connection *connection = calloc(1, sizeof(*connection));
        if (!connection)
                return failure_no_memory(error);

        TAILQ_INIT(&connection->awaited);
        TAILQ_INIT(&connection->notifications);
        connection->fd = socket_connect(path ? path : pmud_default_socket(), timeout_ms, error);
        if (connection->fd < 0)
                return connection->fd;

        *ret = steal(connection);
        return 0;
}

void pmud_connection_free(struct pmud_connection *connection)
{
        if (!connection)
                return;

        TAILQ_FOREACH_SAFE(awaited, &connection->awaited, link) {
                pmud_message_free(awaited->reply);
                free(awaited);
        }
        TAILQ_FOREACH_SAFE(message, &connection->notifications, link)
                pmud_message_free(message);
        descriptors_close(&connection->descriptors);
        buffer_clear(&connection->input);
        pmud_error_free(connection->failure);
        close_cleanup(&connection->fd);
        free(connection);
}

int pmud_connection_fd(const struct pmud_connection *connection)
{
        return connection->fd;
}

bool pmud_connection_has_pending(const struct pmud_connection *connection)
{
        return connection->held_bytes > 0;
}

/* Shutting down tells the daemon, and makes the descriptor readable for the caller's loop. */
static void connection_break(struct pmud_connection *connection, int code)
{
        struct pmud_error **failure = &connection->failure;

        shutdown(connection->fd, SHUT_RDWR);
        if (*failure)
                return;

        if (code == -ECONNRESET)
                failure_format(failure, code, "Its log says why: see 'journalctl -u pmud'.",
                               "pmud closed the connection");
        else if (code == -EPROTO)
                failure_format(failure, code, "Is that socket really pmud's?",
                               "received something that is not JSON-RPC");
        else if (code == -EDQUOT)
                failure_format(failure, code, "Take replies and notifications as they come.",
                               "over %d MiB from pmud are waiting", MAX_HELD_BYTES >> 20);
        else
                failure_format(failure, -ECONNRESET, NULL, "the connection to pmud failed: %s",
                               strerror(-code));
}

static struct awaited *find_awaited(const struct pmud_connection *connection, uint64_t id)
{
        struct awaited *awaited;

        TAILQ_FOREACH(awaited, &connection->awaited, link)
                if (awaited->id == id)
                        return awaited;
        return NULL;
}

/* Takes the message. */
static void file_message(struct pmud_connection *connection, struct pmud_message *message)
{
        struct awaited *awaited = find_awaited(connection, message->id);

        if (message->method) {
                TAILQ_INSERT_TAIL(&connection->notifications, message, link);
                connection->held_bytes += message->size;
        } else if (awaited && !awaited->reply) {
                awaited->reply = message;
                connection->held_bytes += message->size;
        } else {
                /* An error without an id is why the daemon turns this connection away. */
                if (message->failed && message->id == 0) {
                        failure_from_json(&connection->failure, message->json);
                        connection_break(connection, -ECONNRESET);
                }
                pmud_message_free(message);
        }
}

static void descriptors_merge(struct descriptors *all, struct descriptors *more)
{
        all->truncated |= more->truncated;
        for (size_t i = 0; i < more->n_fds; i++)
                descriptors_add(all, steal_fd(more->fds[i]));
        descriptors_close(more);
}

/* The kernel ends a read after descriptors, so they belong to the line of its last byte. */
static int file_lines(struct pmud_connection *connection, size_t scanned,
                      struct descriptors *arrived)
{
        struct buffer *input = &connection->input;
        size_t start = 0;
        const char *end;

        while (!connection->failure &&
               (end = memchr(input->data + scanned, '\n', input->size - scanned))) {
                struct pmud_message *message;

                scanned = (size_t)(end - input->data) + 1;
                int r = message_new(&message, input->data + start, scanned - start - 1);
                if (r < 0)
                        return r;

                if (scanned == input->size)
                        descriptors_merge(&connection->descriptors, arrived);
                message->descriptors = connection->descriptors;
                connection->descriptors = (struct descriptors){ 0 };
                file_message(connection, message);
                start = scanned;
        }

        descriptors_merge(&connection->descriptors, arrived);
        buffer_drop_front(input, start);
        return connection->held_bytes + input->size > MAX_HELD_BYTES ? -EDQUOT : 0;
}

static void connection_read(struct pmud_connection *connection)
{
        size_t scanned = connection->input.size;
        struct descriptors arrived = { 0 };

        int r = socket_receive(connection->fd, &connection->input, &arrived);
        if (r == 0)
                r = file_lines(connection, scanned, &arrived);
        if (r < 0 && r != -EAGAIN && r != -EINTR)
                connection_break(connection, r);
        descriptors_close(&arrived);
}

static uint64_t deadline_after(int timeout_ms)
{
        return timeout_ms < 0 ? NEVER : monotonic_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

static int ms_until(uint64_t deadline_ns)
{
        if (deadline_ns == NEVER)
                return PMUD_FOREVER;

        uint64_t now_ns = monotonic_ns();
        return now_ns >= deadline_ns ? 0 : (int)howmany(deadline_ns - now_ns, NS_PER_MS);
}

/* Waits once for the socket, and reads what has come. The caller then looks again. */
static int connection_wait(struct pmud_connection *connection, short events, uint64_t deadline_ns,
                           struct pmud_error **error)
{
        struct pollfd watch = { .fd = connection->fd, .events = (short)(POLLIN | events) };

        if (connection->failure)
                return failure_copy(error, connection->failure);

        int n = poll(&watch, 1, ms_until(deadline_ns));
        if (n == 0)
                return failure_set(error, -ETIMEDOUT, NULL, "pmud did not answer in time");

        if (n < 0 && errno != EINTR)
                connection_break(connection, -errno);
        else if (watch.revents & ~POLLOUT)
                connection_read(connection);
        return 0;
}

/* Reads meanwhile, since the daemon stops reading from a client that leaves its replies unread. */
static int connection_write(struct pmud_connection *connection, const struct buffer *request,
                            uint64_t deadline_ns, struct pmud_error **error)
{
        for (size_t sent = 0; sent < request->size;) {
                ssize_t size = send(connection->fd, request->data + sent, request->size - sent,
                                    MSG_DONTWAIT | MSG_NOSIGNAL);
                if (size >= 0) {
                        sent += (size_t)size;
                        continue;
                }

                /* A daemon that has hung up may have left its reason to be read. */
                bool hung_up = errno == EPIPE || errno == ECONNRESET;
                if (!hung_up && errno != EAGAIN && errno != EINTR)
                        connection_break(connection, -errno);

                int r = connection_wait(connection, hung_up ? 0 : POLLOUT, deadline_ns, error);
                if (r < 0 && sent > 0)
                        connection_break(connection, r);
                if (r < 0)
                        return r;
        }
        return 0;
}

int pmud_send(struct pmud_connection *connection, const char *method, const char *params,
              int timeout_ms, uint64_t *ret_id, struct pmud_error **error)
{
        CLEANUP(buffer_clear) struct buffer request = { 0 };
        uint64_t id = ++connection->last_id;

        int r = request_format(&request, id, method, params, error);
        if (r < 0)
                return r;

        struct awaited *awaited = calloc(1, sizeof(*awaited));
        if (!awaited)
                return failure_no_memory(error);
        awaited->id = id;
        TAILQ_INSERT_TAIL(&connection->awaited, awaited, link);

        r = connection_write(connection, &request, deadline_after(timeout_ms), error);
        if (r < 0) {
                pmud_discard_reply(connection, id);
                return r;
        }

        *ret_id = id;
        return 0;
}

/* Frees the slot, and gives its reply if that has come. */
static struct pmud_message *take_reply(struct pmud_connection *connection, struct awaited *awaited)
{
        struct pmud_message *reply = awaited->reply;

        if (reply)
                connection->held_bytes -= reply->size;
        TAILQ_REMOVE(&connection->awaited, awaited, link);
        free(awaited);
        return reply;
}

int pmud_receive_reply(struct pmud_connection *connection, uint64_t id, int timeout_ms,
                       struct pmud_message **ret, struct pmud_error **error)
{
        struct awaited *awaited = find_awaited(connection, id);
        uint64_t deadline_ns = deadline_after(timeout_ms);

        if (!awaited)
                return failure_set(error, -EINVAL, NULL, "request %" PRIu64 " awaits no reply", id);

        while (!awaited->reply) {
                int r = connection_wait(connection, 0, deadline_ns, error);
                if (r < 0)
                        return r;
        }

        CLEANUP(pmud_message_free) struct pmud_message *reply = take_reply(connection, awaited);
        if (reply->failed)
                return failure_from_json(error, reply->json);
        if (reply->descriptors.truncated)
                return failure_set(error, -EDQUOT, "Raise the limit with 'ulimit -n'.",
                                   "no room for the descriptors that pmud sent");
        if (ret)
                *ret = steal(reply);
        return 0;
}

void pmud_discard_reply(struct pmud_connection *connection, uint64_t id)
{
        struct awaited *awaited = find_awaited(connection, id);

        if (awaited)
                pmud_message_free(take_reply(connection, awaited));
}

int pmud_call(struct pmud_connection *connection, const char *method, const char *params,
              int timeout_ms, struct pmud_message **ret, struct pmud_error **error)
{
        uint64_t deadline_ns = deadline_after(timeout_ms);
        uint64_t id;

        int r = pmud_send(connection, method, params, timeout_ms, &id, error);
        if (r < 0)
                return r;

        r = pmud_receive_reply(connection, id, ms_until(deadline_ns), ret, error);
        pmud_discard_reply(connection, id);
        return r;
}

int pmud_receive_notification(struct pmud_connection *connection, int timeout_ms,
                              struct pmud_message **ret, struct pmud_error **error)
{
        uint64_t deadline_ns = deadline_after(timeout_ms);

        while (TAILQ_EMPTY(&connection->notifications)) {
                int r = connection_wait(connection, 0, deadline_ns, error);
                if (r < 0)
                        return r;
        }

        *ret = TAILQ_FIRST(&connection->notifications);
        TAILQ_REMOVE(&connection->notifications, *ret, link);
        connection->held_bytes -= (*ret)->size;
        return 0;
}
