/* Several byte strings in one zstd frame, each compressed with statistics of its own. */
#pragma once

#include <zstd.h>

#include "proto/buffer.h"

enum {
        COLUMNS_MAX_BYTES = 16 << 20
};

/* Adds the frame to out. */
int columns_pack(struct buffer *out, ZSTD_CCtx *compressor, const struct buffer *columns,
                 size_t n_columns);

/* The cursors lead into plain, which may be used again. -EBADMSG for damaged data. */
int columns_unpack(struct cursor *columns, size_t n_columns, struct buffer *plain,
                   struct cursor packed);

/* A varint. Nearly all are one or two bytes, and most of the cost would be the calls. */
static inline uint64_t column_number(struct cursor *column)
{
        const uint8_t *bytes = column->data;

        if (column->size < 2 || (bytes[0] & bytes[1] & 0x80))
                return cursor_varint(column);

        size_t has_second = bytes[0] >> 7;
        column->data += 1 + has_second;
        column->size -= 1 + has_second;
        return (bytes[0] & 0x7fU) | (bytes[1] * has_second) << 7;
}
