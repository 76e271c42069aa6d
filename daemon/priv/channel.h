/*
 * One channel's SOCK_SEQPACKET socket. A request is a struct priv_request with its descriptors. A
 * reply is an int32_t result, then data, with the descriptor if the operation gave one.
 */
#pragma once

#include "daemon/priv/helper/operations.h"

/* The daemon's end, for one thread at a time. */
struct channel {
        int fd;
        /* The reply to a call that timed out is still to come. */
        bool overdue;
};

/* Gives the helper's end. */
int channel_open(struct channel *channel, unsigned timeout_ms);
/* -EPIPE if the helper is dead, or hung: then calls fail at once until it has caught up. */
int channel_call(struct channel *channel, const struct priv_call *call);

/* Waits for one request and answers it. -EPIPE once the daemon has gone. */
int channel_serve(int fd, struct executor *executor);
