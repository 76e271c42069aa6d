/* The children that read users' files and stacks, as the daemon sees them. These block. */
#pragma once

#include <stdatomic.h>

#include "daemon/base/message.h"

struct sandboxed_program {
        const char *name;
        /* As seen from pmud in the build tree. */
        const char *built_in;
        /* For the log: what its death costs. */
        const char *loss;
};

/* Starts zeroed but for the program. The thread that first calls it must outlive it. */
struct sandboxed {
        const struct sandboxed_program *program;
        /* 0 while there is no child. */
        pid_t pid;
        int fd;
        /* Counts the children that have died. Each took what it had loaded with it. */
        unsigned n_deaths;
        /* For one call. 0 is 5 s. */
        unsigned timeout_ms;
        /* For all calls, or 0. Another thread may set it during one. */
        _Atomic uint64_t deadline_ns;
};

/* A request and the room for its reply, each as a fixed part and what follows that. */
struct sandboxed_exchange {
        struct iovec request[2];
        int fds[MESSAGE_MAX_DESCRIPTORS];
        size_t n_fds;
        struct iovec reply[2];
};

/*
 * Starts the child if there is none, and gives the size of what follows the reply's fixed part.
 * -EPIPE if the child crashed, and -ETIMEDOUT if it hung or could not be started.
 */
ssize_t sandboxed_call(struct sandboxed *child, struct sandboxed_exchange *exchange);
void sandboxed_stop(struct sandboxed *child);

/*
 * A call to a running child in steps, for a thread that may wait only briefly. If it receives
 * nothing, another thread must finish the call.
 */
int sandboxed_send(struct sandboxed *child, struct sandboxed_exchange *exchange);
ssize_t sandboxed_receive(struct sandboxed *child, struct sandboxed_exchange *exchange,
                          int timeout_ms);
ssize_t sandboxed_finish(struct sandboxed *child, struct sandboxed_exchange *exchange);

static inline bool sandboxed_is_out_of_time(const struct sandboxed *child)
{
        return child->deadline_ns > 0 && monotonic_ns() > child->deadline_ns;
}
