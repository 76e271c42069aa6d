#include "daemon/priv/channel.h"

#include <sys/socket.h>
#include <sys/time.h>

#include "daemon/base/message.h"

struct reply {
        int32_t result;
        char data[REPLY_MAX_DATA_BYTES];
};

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
        struct priv_request request;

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
