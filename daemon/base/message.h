/* Messages with descriptors, over a SOCK_SEQPACKET socket. -EPIPE: the other end has gone. */
#pragma once

#include <sys/uio.h>

#include "proto/util.h"

enum {
        MESSAGE_MAX_DESCRIPTORS = 2
};

/* What came with a message. */
struct envelope {
        int fds[MESSAGE_MAX_DESCRIPTORS];
        size_t n_fds;
        /* Descriptors were dropped, for want of free numbers. */
        bool lost_fds;
        size_t size;
};

static inline void envelope_clear_cleanup(struct envelope *envelope)
{
        for (size_t i = 0; i < envelope->n_fds; i++)
                close_cleanup(&envelope->fds[i]);
}

int message_send(int fd, struct iovec *parts, size_t n_parts, const int *fds, size_t n_fds);
/* The envelope starts zeroed, and gets the message's full size even if less of it fitted. */
int message_receive(struct envelope *envelope, int fd, struct iovec room, int flags);
