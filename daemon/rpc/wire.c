/*
 * The socket is registered with epoll once, edge-triggered. Pausing then costs no system call, and
 * a hang-up is seen even while nothing is being read.
 */
#include "daemon/rpc/wire.h"

#include <poll.h>
#include <sys/socket.h>

#include "proto/limits.h"

enum {
        MIN_READ_BYTES = 4096,
        MAX_READ_BYTES = 64 << 10,
        /* Buffers up to this size are kept for the next request. */
        KEPT_BYTES = 8192,
        /* A reader that keeps up would otherwise hold the loop for all of a long answer. */
        MAX_TURN_BYTES = 256 << 10,
};

/* libevent reports a half-close and a hang-up alike. */
static bool has_hung_up(int fd)
{
        struct pollfd poller = { .fd = fd };

        return poll(&poller, 1, 0) > 0;
}

static void on_readable(int fd, short what, void *context)
{
        struct wire *wire = context;

        wire->may_read = true;
        if (what & EV_CLOSED) {
                wire->peer_is_done = true;
                wire->peer_is_gone |= has_hung_up(fd);
        }
        wire->on_change(wire);
}

static void on_writable(int fd, short what, void *context)
{
        struct wire *wire = context;

        wire->must_wait_to_write = false;
        wire->on_change(wire);
}

int wire_open(struct wire *wire, struct event_base *loop, int fd,
              void (*on_change)(struct wire *wire))
{
        *wire = (struct wire){ .fd = fd, .on_change = on_change, .may_read = true };

        wire->readable =
                event_new(loop, fd, EV_READ | EV_CLOSED | EV_ET | EV_PERSIST, on_readable, wire);
        wire->writable = event_new(loop, fd, EV_WRITE | EV_ET, on_writable, wire);
        if (!wire->readable || !wire->writable || event_add(wire->readable, NULL) < 0)
                return -ENOMEM;
        return 0;
}

void descriptors_free(int *fds, size_t n_fds)
{
        for (size_t i = 0; i < n_fds; i++)
                close(fds[i]);
        free(fds);
}

static void passed_fds_clear(struct passed_fds *passed)
{
        descriptors_free(passed->fds, passed->n_fds);
        *passed = (struct passed_fds){ 0 };
}

void wire_discard_output(struct wire *wire)
{
        passed_fds_clear(&wire->passed);
        buffer_clear(&wire->output);
        wire->output_sent = 0;
}

void wire_close(struct wire *wire)
{
        if (wire->readable)
                event_free(wire->readable);
        if (wire->writable)
                event_free(wire->writable);
        close_cleanup(&wire->fd);
        wire_discard_output(wire);
        buffer_clear(&wire->input);
        *wire = (struct wire){ .fd = -1, .peer_is_gone = true };
}

bool wire_fill(struct wire *wire)
{
        if (!wire->may_read || wire->input_ended)
                return false;

        buffer_drop_front(&wire->input, wire->input_taken);
        wire->input_taken = 0;

        size_t room = MIN(MAX(wire->input.size, MIN_READ_BYTES), MAX_READ_BYTES);
        char *end = buffer_reserve(&wire->input, room);
        ssize_t size = end ? recv(wire->fd, end, room, MSG_DONTWAIT) : -1;

        if (size > 0) {
                buffer_resize(&wire->input, wire->input.size + (size_t)size);
                /* A short read has emptied the socket, so new bytes will bring a new edge. */
                wire->may_read = (size_t)size == room || wire->peer_is_done;
                return true;
        }
        if (size < 0 && end && errno == EAGAIN) {
                wire->may_read = false;
                return false;
        }
        wire->input_ended = true;
        wire->peer_is_gone |= size < 0;
        return true;
}

static ssize_t send_with_fds(struct wire *wire)
{
        struct passed_fds *passed = &wire->passed;
        size_t fds_size = passed->n_fds * sizeof(int);
        union {
                struct cmsghdr header;
                char bytes[CMSG_SPACE(LIMIT_MESSAGE_DESCRIPTORS * sizeof(int))];
        } control = { .bytes = { 0 } };
        struct iovec line = { wire->output.data + passed->begin, passed->end - passed->begin };
        struct msghdr message = {
                .msg_iov = &line,
                .msg_iovlen = 1,
                .msg_control = &control,
                .msg_controllen = CMSG_SPACE(fds_size),
        };

        control.header.cmsg_len = CMSG_LEN(fds_size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), passed->fds, fds_size);

        ssize_t size = sendmsg(wire->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (size > 0)
                passed_fds_clear(passed);
        return size;
}

/* A message with descriptors holds bytes of their own reply alone. */
static ssize_t send_some(struct wire *wire)
{
        size_t end = wire->passed.fds ? wire->passed.begin : wire->output.size;

        if (end == wire->output_sent)
                return send_with_fds(wire);
        return send(wire->fd, wire->output.data + wire->output_sent,
                    MIN(end - wire->output_sent, MAX_TURN_BYTES), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void wire_flush(struct wire *wire)
{
        size_t until = wire->output_sent + MAX_TURN_BYTES;

        while (wire_unsent_size(wire) > 0 && !wire->must_wait_to_write && !wire->peer_is_gone) {
                bool yields = wire->output_sent >= until;
                ssize_t size = yields ? 0 : send_some(wire);

                if (size > 0)
                        wire->output_sent += (size_t)size;
                else if ((yields || errno == EAGAIN) && event_add(wire->writable, NULL) == 0)
                        wire->must_wait_to_write = true;
                else
                        wire->peer_is_gone = true;
        }

        if (wire->peer_is_gone) {
                wire_discard_output(wire);
        } else if (!wire->passed.fds && wire->output_sent >= wire_unsent_size(wire)) {
                /* Not sooner, or a long answer would be moved once for every write. */
                buffer_drop_front(&wire->output, wire->output_sent);
                wire->output_sent = 0;
        }
}

void wire_trim(struct wire *wire)
{
        if (wire->output.size == 0 && wire->output.capacity > KEPT_BYTES)
                buffer_clear(&wire->output);
        if (wire_unread_size(wire) == 0 && wire->input.capacity > KEPT_BYTES) {
                buffer_clear(&wire->input);
                wire->input_taken = 0;
        }
}

void wire_pass_fds(struct wire *wire, size_t begin, int *fds, size_t n_fds)
{
        wire->passed = (struct passed_fds){ begin, wire->output.size, fds, n_fds };
}
