#include "daemon/base/message.h"

#include <sys/socket.h>

union control {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MESSAGE_MAX_DESCRIPTORS * sizeof(int))];
};

int message_send(int fd, struct iovec *parts, size_t n_parts, const int *fds, size_t n_fds)
{
        struct msghdr message = { .msg_iov = parts, .msg_iovlen = n_parts };
        union control control = { .bytes = { 0 } };

        if (n_fds > MESSAGE_MAX_DESCRIPTORS)
                return -EBADMSG;
        if (n_fds > 0) {
                control.header.cmsg_level = SOL_SOCKET;
                control.header.cmsg_type = SCM_RIGHTS;
                control.header.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
                memcpy(control.bytes + CMSG_LEN(0), fds, n_fds * sizeof(int));
                message.msg_control = &control;
                message.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
        }

        if (TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL)) >= 0)
                return 0;
        return errno == ECONNRESET ? -EPIPE : -errno;
}

int message_receive(struct envelope *envelope, int fd, struct iovec room, int flags)
{
        union control control;
        struct msghdr message = {
                .msg_iov = &room,
                .msg_iovlen = 1,
                .msg_control = &control,
                .msg_controllen = sizeof(control),
        };

        ssize_t size =
                TEMP_FAILURE_RETRY(recvmsg(fd, &message, flags | MSG_CMSG_CLOEXEC | MSG_TRUNC));
        if (size < 0)
                return errno == ECONNRESET ? -EPIPE : -errno;

        const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
                envelope->n_fds = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
                memcpy(envelope->fds, control.bytes + CMSG_LEN(0), envelope->n_fds * sizeof(int));
        }
        envelope->lost_fds = message.msg_flags & MSG_CTRUNC;
        envelope->size = (size_t)size;
        return size > 0 ? 0 : -EPIPE;
}
