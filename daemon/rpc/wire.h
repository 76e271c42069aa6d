/* A client's socket, with what has come and what is still to go. It never blocks. */
#pragma once

#include <event2/event.h>

#include "proto/buffer.h"

/* Descriptors that go with the output between begin and end. */
struct passed_fds {
        size_t begin;
        size_t end;
        int *fds;
        size_t n_fds;
};

struct wire {
        int fd;
        struct event *readable;
        struct event *writable;
        void (*on_change)(struct wire *wire);

        struct buffer input;
        size_t input_taken;
        struct buffer output;
        size_t output_sent;
        struct passed_fds passed;

        /* Events are edge-triggered, so these remember the level. */
        bool may_read;
        bool must_wait_to_write;
        /* The peer will send no more, though some of it may still be in the socket. */
        bool peer_is_done;
        /* All that it sent has been read. */
        bool input_ended;
        /* The peer will read no more. */
        bool peer_is_gone;
};

/* Takes fd, even if it fails. */
int wire_open(struct wire *wire, struct event_base *loop, int fd,
              void (*on_change)(struct wire *wire));
void wire_close(struct wire *wire);

/* Reads once, and says whether that brought bytes or the end of the input. */
bool wire_fill(struct wire *wire);
/* Writes what the socket takes. Output for a peer that is gone is discarded. */
void wire_flush(struct wire *wire);
void wire_discard_output(struct wire *wire);
/* Frees large buffers that hold nothing. */
void wire_trim(struct wire *wire);

/* Takes descriptors, to go with the output from begin to its present end. One set at a time. */
void wire_pass_fds(struct wire *wire, size_t begin, int *fds, size_t n_fds);
void descriptors_free(int *fds, size_t n_fds);

static inline const char *wire_unread(const struct wire *wire)
{
        return wire->input.data ? wire->input.data + wire->input_taken : "";
}

static inline size_t wire_unread_size(const struct wire *wire)
{
        return wire->input.size - wire->input_taken;
}

static inline void wire_take(struct wire *wire, size_t size)
{
        wire->input_taken += size;
}

static inline size_t wire_unsent_size(const struct wire *wire)
{
        return wire->output.size - wire->output_sent;
}
