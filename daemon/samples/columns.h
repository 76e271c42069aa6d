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
