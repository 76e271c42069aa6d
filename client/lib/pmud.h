/*
 * libpmud: the C client of pmud, the daemon that owns the machine's performance counters.
 *
 * Functions that can fail return 0 or a negative errno. Where their last argument, `error`, is not
 * NULL, a failure also stores there an error that the caller frees. The library never prints,
 * aborts or raises a signal unasked, and its descriptors are close-on-exec.
 *
 * A connection or a message may be used by one thread at a time. After fork(), only one of the two
 * processes may use a connection; the other may free it.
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

/*
 * Measuring in process. See libpmud(3).
 *
 * These objects are NULL where opening them failed, and every function takes that: those that
 * return a code fail with -ECONNREFUSED, and the others do nothing. Set an options struct's size
 * to its sizeof, and what you do not use to 0.
 */

/* A running session with a `self` target. Any number of threads may use it at once. */
struct pmud_self;

struct pmud_self_options {
        size_t size;
        /* NULL: pmud_default_socket(). */
        const char *socket;
        /* In perf's syntax, such as "cycles:u,page-faults". They come after the config's. */
        const char *events;
        /* By which to find the session again. */
        const char *name;
        /* The JSON text of an object with any other fields of a session's config. */
        const char *config;
        /* For each exchange with the daemon. 0: two seconds. */
        int timeout_ms;
        /* How long to wait in the queue if the counters are taken. */
        int wait_ms;
};

/* Later versions may add fields at the end. */
struct pmud_event {
        const char *name;
        /* The unit of a count times scale, or NULL. */
        const char *unit;
        double scale;
        /* Why it is unsupported, or NULL. */
        const char *reason;
};

/* Stages and starts the session. options may be NULL. */
int pmud_self_open(struct pmud_self **ret, const struct pmud_self_options *options,
                   struct pmud_error **error);
/* Stores the regions of all threads, which may be in them meanwhile. */
int pmud_self_flush(struct pmud_self *self, struct pmud_error **error);
/*
 * Flushes, stops the session, and frees self and the caller's thread, even if it fails. Other
 * threads may go on using their pmud_thread and regions.
 */
int pmud_self_close(struct pmud_self *self, struct pmud_error **error);

uint64_t pmud_self_session(const struct pmud_self *self);
size_t pmud_self_n_events(const struct pmud_self *self);
/* NULL past the last. It lasts as long as self. */
const struct pmud_event *pmud_self_event(const struct pmud_self *self, size_t event);

/* One thread's counters. */
struct pmud_thread;

/* The caller's, counting from 0. A thread that asks again gets the same object. */
int pmud_thread_open(struct pmud_thread **ret, struct pmud_self *self, struct pmud_error **error);
/* Flushes and frees the caller's own, even if it fails. The thread's exit does the same. */
int pmud_thread_close(struct pmud_thread *thread, struct pmud_error **error);

/*
 * They change what reads give. Regions, notifications and the session's totals go on regardless.
 * -EBADFD on another thread or after fork().
 */
int pmud_thread_start(struct pmud_thread *thread);
int pmud_thread_stop(struct pmud_thread *thread);
int pmud_thread_clear(struct pmud_thread *thread);

enum pmud_quality {
        PMUD_QUALITY_EXACT,
        /* It shared a counter, and ran for only running_ns of enabled_ns. */
        PMUD_QUALITY_SCALED,
        /* It may have a gap, as after the end of the session. */
        PMUD_QUALITY_PARTIAL,
        /* With these two, the count is unknown. */
        PMUD_QUALITY_NOT_COUNTED,
        PMUD_QUALITY_UNSUPPORTED,
};

enum pmud_method {
        /* Without a system call. */
        PMUD_METHOD_DIRECT,
        PMUD_METHOD_SYSCALL,
};

struct pmud_count {
        /* Not extrapolated, so it neither falls nor jumps. */
        uint64_t raw;
        uint64_t enabled_ns;
        uint64_t running_ns;
        /* An enum pmud_quality. */
        uint32_t quality;
        /* An enum pmud_method: how this count was read. */
        uint32_t method;
};

/* Reads all events: -ENOBUFS if n_counts is fewer. The time is CLOCK_MONOTONIC's, and optional. */
int pmud_read(const struct pmud_thread *thread, struct pmud_count *counts, size_t n_counts,
              uint64_t *ret_time_ns);
/* Reads one event's raw count. Gives its enum pmud_quality, or a negative errno. */
#if defined(__GNUC__) && __GNUC__ >= 6 && !defined(__clang__)
__attribute__((__noplt__))
#endif
int pmud_read_raw(const struct pmud_thread *thread, size_t event, uint64_t *ret);
/* The raw count, extrapolated if it is scaled. */
uint64_t pmud_count_estimate(const struct pmud_count *count);

/* A named piece of one thread's code. It lasts as long as the pmud_thread. */
struct pmud_region;

/* The same name gives the same region. It may lock and allocate, so keep the result. */
int pmud_region_get(struct pmud_region **ret, struct pmud_thread *thread, const char *name,
                    struct pmud_error **error);
/* Regions may nest, overlap and recurse. On another thread or after fork(), these do nothing. */
void pmud_region_begin(struct pmud_region *region);
void pmud_region_end(struct pmud_region *region, uint64_t units);

/* Overflows, of an event that the config gives a `period`. */

struct pmud_overflow_options {
        size_t size;
        /* Overflow every so many events. 0: as before. */
        uint64_t period;
        /* Notify every so many overflows. 0: at each. */
        uint32_t every;
        /* As for pmud_overflow_arm(). 0: no limit. */
        uint32_t limit;
        /* 0: none, so that only the descriptor tells. */
        int signal;
        /* The thread of this process that gets the signal. 0: the one that is counted. */
        int tid;
};

/* Begins a new period, with these options in place of the earlier ones. */
int pmud_overflow_notify(struct pmud_thread *thread, size_t event,
                         const struct pmud_overflow_options *options, struct pmud_error **error);
/* The library's descriptor, which polls POLLIN once after a notification. It is also si_fd. */
int pmud_overflow_fd(const struct pmud_thread *thread, size_t event);
/* These three each begin a new period, and are safe in a signal handler. */
int pmud_overflow_set_period(struct pmud_thread *thread, size_t event, uint64_t period);
/* Stops notifying after n more. A breakpoint stops counting too, so is partial from now on. */
int pmud_overflow_arm(struct pmud_thread *thread, size_t event, uint32_t n);
/* Counts and notifies again, without a limit. */
int pmud_overflow_resume(struct pmud_thread *thread, size_t event);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
