/*
 * The container of all that is stored of samples: several byte strings, called columns, each
 * compressed with statistics of its own.
 *
 * A blob is one byte with the format's version, and then a zstd frame. The frame holds the number
 * of columns, the tag and size of each, and their bytes. A tag is the column's index in its user's
 * enum. A reader skips the tags that it does not know, and finds a missing column empty, so a new
 * column needs no new version.
 *
 * A blob of version 1 is a bare frame, with the sizes and bytes of the first few tags.
 */
#pragma once

#include <zstd.h>

#include "proto/buffer.h"

enum {
        COLUMNS_VERSION = 2,
        COLUMNS_MAX_BYTES = 16 << 20,
        COLUMNS_MAX_TAGS = 16,
};

/* Adds the blob to out, unless all the columns are empty. It empties them, even if it fails. */
int columns_pack(struct buffer *out, ZSTD_CCtx *compressor, struct buffer *columns,
                 size_t n_columns);

/*
 * Many small blobs of version 2 as one, which compresses far better. For those whose columns can be
 * read on from one blob to the next. Starts zeroed.
 */
struct merged_columns {
        struct buffer columns[COLUMNS_MAX_TAGS];
        size_t n_bytes;
};

/* -EFBIG if it would grow beyond what is quick to compress. It is then unchanged. */
int merged_columns_add(struct merged_columns *merged, struct cursor packed);
/* As columns_pack(). */
int merged_columns_pack(struct merged_columns *merged, struct buffer *out);

/* The cursors lead into plain, which may be used again. -EBADMSG for damaged data. */
int columns_unpack(struct cursor *columns, size_t n_columns, size_t n_in_version_1,
                   struct buffer *plain, struct cursor packed);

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

/* From a column that may be missing, or end early. The rest of it is then 0. */
static inline uint64_t column_optional(struct cursor *column)
{
        return column->size > 0 ? column_number(column) : 0;
}
