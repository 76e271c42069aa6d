#include "daemon/priv/channel.h"

#include <sys/socket.h>
#include <sys/time.h>

union control {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(REQUEST_MAX_DESCRIPTORS * sizeof(int))];
};

/* What came with a message. */
struct envelope {
        int fds[REQUEST_MAX_DESCRIPTORS];
        size_t n_fds;
        /* Descriptors were dropped, for want of free numbers. */
        bool lost_fds;
        size_t size;
};

struct reply {
        int32_t result;
        char data[REPLY_MAX_DATA_BYTES];
};

static void envelope_clear_cleanup(struct envelope *envelope)
{
        for (size_t i = 0; i < envelope->n_fds; i++)
                close_cleanup(&envelope->fds[i]);
}

static int message_send(int fd, struct iovec *parts, size_t n_parts, const int *fds, size_t n_fds)
{
        struct msghdr message = { .msg_iov = parts, .msg_iovlen = n_parts };
        union control control = { .bytes = { 0 } };

        if (n_fds > REQUEST_MAX_DESCRIPTORS)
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

/* The envelope gets the message's full size, even if less of it fitted. */
static int message_receive(struct envelope *envelope, int fd, struct iovec room, int flags)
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

int channel_open(struct channel *channel, unsigned timeout_ms)
{
        struct timeval timeout = { timeout_ms / 1000, (long)(timeout_ms % 1000) * 1000 };
        int fds[2];

        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
                return -errno;

        CLEANUP(close) int near = fds[0];
        CLEANUP(close) int far = fds[1];
        if (setsockopt(near, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0)
                return -errno;

        *channel = (struct channel){ .fd = steal_fd(near) };
        return steal_fd(far);
}

static int channel_receive(struct channel *channel, struct envelope *envelope, struct reply *reply)
{
        struct iovec room = { reply, sizeof(*reply) };

        int r = message_receive(envelope, channel->fd, room, channel->overdue ? MSG_DONTWAIT : 0);
        channel->overdue = r < 0;
        return r < 0 ? -EPIPE : 0;
}

int channel_call(struct channel *channel, const struct priv_call *call)
{
        struct iovec request = { (void *)call->request, sizeof(*call->request) };
        CLEANUP(envelope_clear) struct envelope envelope = { 0 };
        struct reply reply;

        if (channel->overdue) {
                CLEANUP(envelope_clear) struct envelope late = { 0 };
                if (channel_receive(channel, &late, &reply) < 0)
                        return -EPIPE;
        }

        /* With one request at a time in the socket, this cannot block. */
        int r = message_send(channel->fd, &request, 1, call->fds, call->n_fds);
        if (r < 0)
                return r;
        r = channel_receive(channel, &envelope, &reply);
        if (r < 0)
                return r;

        if (envelope.size < sizeof(reply.result) || envelope.size > sizeof(reply))
                return -EBADMSG;
        if (reply.result < 0)
                return reply.result;
        if (operation_gives_descriptor(call->request->operation))
                return envelope.n_fds == 1 ? steal_fd(envelope.fds[0]) : -EMFILE;
        if (!call->data)
                return reply.result;

        buffer_add(call->data, reply.data, envelope.size - sizeof(reply.result));
        return call->data->failed ? -ENOMEM : reply.result;
}

static int reply_send(int fd, int32_t result, const struct buffer *data, int given_fd)
{
        struct iovec parts[] = { { &result, sizeof(result) }, { data->data, data->size } };

        int r = message_send(fd, parts, ARRAY_SIZE(parts), &given_fd, given_fd >= 0);
        if (r >= 0 || r == -EPIPE)
                return r;

        /* The descriptor or the data could not be sent. The daemon is still waiting. */
        result = r;
        return message_send(fd, parts, 1, NULL, 0);
}

int channel_serve(int fd, struct executor *executor)
{
        CLEANUP(envelope_clear) struct envelope envelope = { 0 };
        CLEANUP(buffer_clear) struct buffer data = { 0 };
        struct request request;

        int r = message_receive(&envelope, fd, (struct iovec){ &request, sizeof(request) }, 0);
        if (r < 0)
                return r;
        if (envelope.size != sizeof(request))
                return reply_send(fd, -EBADMSG, &data, -1);
        if (envelope.lost_fds)
                return reply_send(fd, -EMFILE, &data, -1);

        r = executor_run(executor,
                         &(struct priv_call){ &request, envelope.fds, envelope.n_fds, &data });
        CLEANUP(close) int given_fd = operation_gives_descriptor(request.operation) ? r : -1;
        return reply_send(fd, r, &data, given_fd);
}
