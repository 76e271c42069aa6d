/*
 * Bytes that grow, and a cursor that reads them back. A failure sticks, so that a caller checks
 * once after a whole message and not after every field.
 */
#pragma once

#include "proto/util.h"

/* Starts zeroed. The data is followed by a NUL that size does not count. */
struct buffer {
        char *data;
        size_t size;
        size_t capacity;
        bool failed;
};

void buffer_clear(struct buffer *buffer);
DEFINE_CLEAR(struct buffer, buffer_clear)

/* Room for size more bytes, or NULL. buffer_resize() then takes in what was written there. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_resize(struct buffer *buffer, size_t size);
void buffer_drop_front(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* LEB128. */
void buffer_add_varint(struct buffer *buffer, uint64_t value);
/* Reads fd to its end: -EFBIG past max_size. */
int buffer_add_file(struct buffer *buffer, int fd, size_t max_size);

/* The same for a path, which it opens with these flags besides the usual. */
int buffer_add_path(struct buffer *buffer, const char *path, int flags, size_t max_size);
/* Hands the text to the caller and empties the buffer. NULL if it failed. */
char *buffer_steal(struct buffer *buffer);

struct cursor {
        const uint8_t *data;
        size_t size;
        bool failed;
};

/* Past the end these give NULL and 0, and set failed. */
const void *cursor_take(struct cursor *cursor, size_t size);
uint64_t cursor_varint(struct cursor *cursor);
/* A text that ends in a NUL. */
const char *cursor_text(struct cursor *cursor);

static inline uint64_t zigzag_encode(int64_t value)
{
        return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t zigzag_decode(uint64_t value)
{
        return (int64_t)((value >> 1) ^ -(value & 1));
}
