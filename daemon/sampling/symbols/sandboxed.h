/* The child that reads users' files, as the daemon sees it. These block. */
#pragma once

#include "daemon/sampling/symbols/protocol.h"
#include "proto/buffer.h"

/* Starts zeroed. The thread that first calls it must outlive it. */
struct sandboxed {
        /* 0 while there is no child. */
        pid_t pid;
        int fd;
        /* Counts the children that have died. Each took what it had loaded with it. */
        unsigned n_deaths;
};

/*
 * Starts the child if there is none. fd may be -1. What follows the reply replaces rest. -EPIPE if
 * the child crashed, and -ETIMEDOUT if it hung or could not be started.
 */
int sandboxed_call(struct sandboxed *child, struct symbols_request *request, int fd,
                   struct symbols_reply *reply, struct buffer *rest);
void sandboxed_stop(struct sandboxed *child);
