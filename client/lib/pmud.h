/*
 * libpmud: the C client of pmud, the daemon that owns the machine's performance counters.
 *
 * Functions that can fail return 0 or a negative errno. Where their last argument, `error`, is not
 * NULL, a failure also stores there an error that the caller frees. The library never prints,
 * aborts or raises a signal, and its descriptors are close-on-exec.
 *
 * An object may be used by one thread at a time. After fork(), only one of the two processes may
 * use a connection; the other may free it.
 */
#ifndef PMUD_H
#define PMUD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* As a timeout_ms. With 0, a function does what it can without waiting. */
#define PMUD_FOREVER (-1)

/* The library's version, such as "1.2.3". */
const char *pmud_version(void);

/* Errors. What these return lasts as long as the error. */

struct pmud_error;

void pmud_error_free(struct pmud_error *error);

/*
 * One of the protocol's kinds, or one of the library's own. Later versions may add more.
 *
 *   invalid_params   -EINVAL      not_found     -ENOENT       no_daemon      -ECONNREFUSED
 *   unknown_method   -EINVAL      unsupported   -EOPNOTSUPP   disconnected   -ECONNRESET
 *   bad_state        -EBADFD      limit         -EDQUOT       timeout        -ETIMEDOUT
 *   busy             -EBUSY       storage       -EIO          protocol       -EPROTO
 *   denied           -EACCES      internal      any other
 */
const char *pmud_error_kind(const struct pmud_error *error);
/* A lower-case phrase that names the cause. */
const char *pmud_error_message(const struct pmud_error *error);
/* Sentences that say what would help, or NULL. */
const char *pmud_error_hint(const struct pmud_error *error);
/* The daemon's whole `error.data` as JSON text, or NULL if the error is the library's own. */
const char *pmud_error_data(const struct pmud_error *error);

/* Messages: replies and notifications. What these return lasts as long as the message. */

struct pmud_message;

/* Closes the descriptors that were not taken. */
void pmud_message_free(struct pmud_message *message);

/* A reply's `result` or a notification's `params`, as the JSON text that the daemon sent. */
const char *pmud_message_json(const struct pmud_message *message);
/* A notification's method. NULL for a reply. */
const char *pmud_message_method(const struct pmud_message *message);
/* How many descriptors came with a reply. */
size_t pmud_message_n_fds(const struct pmud_message *message);
/* Makes one of them the caller's. -EBADF if there is none at index, or it was taken before. */
int pmud_message_take_fd(struct pmud_message *message, size_t index);

/* Connections. */

struct pmud_connection;

/* $PMUD_SOCKET, or else the system's socket. Setuid programs ignore the variable. */
const char *pmud_default_socket(void);

/* A NULL path means pmud_default_socket(). */
int pmud_connect(struct pmud_connection **ret, const char *path, int timeout_ms,
                 struct pmud_error **error);
/* Hangs up, which stops the connection's attached sessions. Messages that were taken stay valid. */
void pmud_connection_free(struct pmud_connection *connection);

/*
 * Calls a method and waits for its reply. params is the JSON text of an object, or NULL. ret may
 * be NULL. After a timeout the call may still take effect, and its reply is dropped.
 */
int pmud_call(struct pmud_connection *connection, const char *method, const char *params,
              int timeout_ms, struct pmud_message **ret, struct pmud_error **error);

/* The first half of a call. A timeout with only part of the request sent ends the connection. */
int pmud_send(struct pmud_connection *connection, const char *method, const char *params,
              int timeout_ms, uint64_t *ret_id, struct pmud_error **error);
/* The second half. Replies may be taken in any order, and after a timeout it may be tried again. */
int pmud_receive_reply(struct pmud_connection *connection, uint64_t id, int timeout_ms,
                       struct pmud_message **ret, struct pmud_error **error);
/* Drops the reply to a request, now or when it comes. The request still takes effect. */
void pmud_discard_reply(struct pmud_connection *connection, uint64_t id);

/* The oldest notification. Those that arrive during other calls are kept for this one. */
int pmud_receive_notification(struct pmud_connection *connection, int timeout_ms,
                              struct pmud_message **ret, struct pmud_error **error);

/*
 * For an event loop: poll this descriptor for POLLIN, then receive with a timeout of 0. Any call
 * may read more than it hands out, so go back to polling only once nothing is pending.
 */
int pmud_connection_fd(const struct pmud_connection *connection);
/* Whether a reply or a notification has been read from the descriptor and waits to be taken. */
bool pmud_connection_has_pending(const struct pmud_connection *connection);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
