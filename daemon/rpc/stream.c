/*
 * The socket is registered with epoll once, edge-triggered. Pausing then costs no system call, and
 * a hang-up is seen even while nothing is being read.
 */
#include "daemon/rpc/stream.h"

#include <poll.h>
#include <sys/socket.h>

#include "proto/limits.h"

enum {
        MIN_READ_BYTES = 4096,
        MAX_READ_BYTES = 64 << 10,
        /* Buffers up to this size are kept for the next request. */
        KEPT_BYTES = 8192,
};

/* libevent reports a half-close and a hang-up alike. */
static bool has_hung_up(int fd)
{
        struct pollfd poller = { .fd = fd };

        return poll(&poller, 1, 0) > 0;
}

static void on_readable(int fd, short what, void *context)
{
        struct stream *stream = context;

        stream->may_read = true;
        if (what & EV_CLOSED) {
                stream->peer_is_done = true;
                stream->peer_is_gone |= has_hung_up(fd);
        }
        stream->on_change(stream);
}

static void on_writable(int fd, short what, void *context)
{
        struct stream *stream = context;

        stream->must_wait_to_write = false;
        stream->on_change(stream);
}

int stream_open(struct stream *stream, struct event_base *loop, int fd,
                void (*on_change)(struct stream *stream))
{
        *stream = (struct stream){ .fd = fd, .on_change = on_change, .may_read = true };

        stream->readable =
                event_new(loop, fd, EV_READ | EV_CLOSED | EV_ET | EV_PERSIST, on_readable, stream);
        stream->writable = event_new(loop, fd, EV_WRITE | EV_ET, on_writable, stream);
        if (!stream->readable || !stream->writable || event_add(stream->readable, NULL) < 0)
                return -ENOMEM;
        return 0;
}

void descriptors_free(int *fds, size_t n_fds)
{
        for (size_t i = 0; i < n_fds; i++)
                close(fds[i]);
        free(fds);
}

static void handover_clear(struct handover *handover)
{
        descriptors_free(handover->fds, handover->n_fds);
        *handover = (struct handover){ 0 };
}

void stream_discard_output(struct stream *stream)
{
        handover_clear(&stream->handover);
        buffer_clear(&stream->output);
        stream->output_sent = 0;
}

void stream_close(struct stream *stream)
{
        if (stream->readable)
                event_free(stream->readable);
        if (stream->writable)
                event_free(stream->writable);
        close_cleanup(&stream->fd);
        stream_discard_output(stream);
        buffer_clear(&stream->input);
        *stream = (struct stream){ .fd = -1, .peer_is_gone = true };
}

bool stream_fill(struct stream *stream)
{
        if (!stream->may_read || stream->input_ended)
                return false;

        buffer_drop_front(&stream->input, stream->input_taken);
        stream->input_taken = 0;

        size_t room = MIN(MAX(stream->input.size, MIN_READ_BYTES), MAX_READ_BYTES);
        char *end = buffer_reserve(&stream->input, room);
        ssize_t size = end ? recv(stream->fd, end, room, MSG_DONTWAIT) : -1;

        if (size > 0) {
                buffer_resize(&stream->input, stream->input.size + (size_t)size);
                /* A short read has emptied the socket, so new bytes will bring a new edge. */
                stream->may_read = (size_t)size == room || stream->peer_is_done;
                return true;
        }
        if (size < 0 && end && errno == EAGAIN) {
                stream->may_read = false;
                return false;
        }
        stream->input_ended = true;
        stream->peer_is_gone |= size < 0;
        return true;
}

static ssize_t send_handover(struct stream *stream)
{
        struct handover *handover = &stream->handover;
        size_t fds_size = handover->n_fds * sizeof(int);
        union {
                struct cmsghdr header;
                char bytes[CMSG_SPACE(LIMIT_MESSAGE_DESCRIPTORS * sizeof(int))];
        } control = { .bytes = { 0 } };
        struct iovec line = { stream->output.data + handover->begin,
                              handover->end - handover->begin };
        struct msghdr message = {
                .msg_iov = &line,
                .msg_iovlen = 1,
                .msg_control = &control,
                .msg_controllen = CMSG_SPACE(fds_size),
        };

        control.header.cmsg_len = CMSG_LEN(fds_size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), handover->fds, fds_size);

        ssize_t size = sendmsg(stream->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (size > 0)
                handover_clear(handover);
        return size;
}

/* A message with descriptors holds bytes of their own reply alone. */
static ssize_t send_some(struct stream *stream)
{
        size_t end = stream->handover.fds ? stream->handover.begin : stream->output.size;

        if (end == stream->output_sent)
                return send_handover(stream);
        return send(stream->fd, stream->output.data + stream->output_sent,
                    end - stream->output_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void stream_flush(struct stream *stream)
{
        while (stream_unsent_size(stream) > 0 && !stream->must_wait_to_write &&
               !stream->peer_is_gone) {
                ssize_t size = send_some(stream);

                if (size > 0)
                        stream->output_sent += (size_t)size;
                else if (errno == EAGAIN && event_add(stream->writable, NULL) == 0)
                        stream->must_wait_to_write = true;
                else
                        stream->peer_is_gone = true;
        }

        if (stream->peer_is_gone) {
                stream_discard_output(stream);
        } else if (!stream->handover.fds && stream->output_sent >= stream_unsent_size(stream)) {
                /* Not sooner, or a long answer would be moved once for every write. */
                buffer_drop_front(&stream->output, stream->output_sent);
                stream->output_sent = 0;
        }
}

void stream_trim(struct stream *stream)
{
        if (stream->output.size == 0 && stream->output.capacity > KEPT_BYTES)
                buffer_clear(&stream->output);
        if (stream_unread_size(stream) == 0 && stream->input.capacity > KEPT_BYTES) {
                buffer_clear(&stream->input);
                stream->input_taken = 0;
        }
}

void stream_hand_over(struct stream *stream, size_t begin, int *fds, size_t n_fds)
{
        stream->handover = (struct handover){ begin, stream->output.size, fds, n_fds };
}
