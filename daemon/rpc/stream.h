/* A client's socket, with what has come and what is still to go. It never blocks. */
#pragma once

#include <event2/event.h>

#include "proto/buffer.h"

/* Descriptors that go with the output between begin and end. */
struct handover {
        size_t begin;
        size_t end;
        int *fds;
        size_t n_fds;
};

struct stream {
        int fd;
        struct event *readable;
        struct event *writable;
        void (*on_change)(struct stream *stream);

        struct buffer input;
        size_t input_taken;
        struct buffer output;
        size_t output_sent;
        struct handover handover;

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
int stream_open(struct stream *stream, struct event_base *loop, int fd,
                void (*on_change)(struct stream *stream));
void stream_close(struct stream *stream);

/* Reads once, and says whether that brought bytes or the end of the input. */
bool stream_fill(struct stream *stream);
/* Writes what the socket takes. Output for a peer that is gone is discarded. */
void stream_flush(struct stream *stream);
void stream_discard_output(struct stream *stream);
/* Frees large buffers that hold nothing. */
void stream_trim(struct stream *stream);

/* Takes descriptors, to go with the output from begin to its present end. One set at a time. */
void stream_hand_over(struct stream *stream, size_t begin, int *fds, size_t n_fds);
void descriptors_free(int *fds, size_t n_fds);

static inline const char *stream_unread(const struct stream *stream)
{
        return stream->input.data ? stream->input.data + stream->input_taken : "";
}

static inline size_t stream_unread_size(const struct stream *stream)
{
        return stream->input.size - stream->input_taken;
}

static inline void stream_take(struct stream *stream, size_t size)
{
        stream->input_taken += size;
}

static inline size_t stream_unsent_size(const struct stream *stream)
{
        return stream->output.size - stream->output_sent;
}
