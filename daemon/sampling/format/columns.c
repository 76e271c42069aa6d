#include "daemon/sampling/format/columns.h"

enum {
        /* A block's header, and its tables if it turns out not to shrink. */
        FLUSH_BYTES = 64
};

static bool compress_block(ZSTD_CCtx *compressor, ZSTD_outBuffer *out, const struct buffer *column,
                           ZSTD_EndDirective end)
{
        ZSTD_inBuffer in = { .src = column->data, .size = column->size };

        return ZSTD_compressStream2(compressor, out, &in, end) == 0;
}

int columns_pack(struct buffer *out, ZSTD_CCtx *compressor, const struct buffer *columns,
                 size_t n_columns)
{
        CLEANUP(buffer_clear) struct buffer sizes = { 0 };
        size_t total = 0;

        for (size_t i = 0; i < n_columns; i++) {
                buffer_add_varint(&sizes, columns[i].size);
                sizes.failed |= columns[i].failed;
                total += columns[i].size;
        }
        total += sizes.size;
        if (total > COLUMNS_MAX_BYTES)
                return -EFBIG;

        ZSTD_outBuffer frame = { .size = ZSTD_compressBound(total) + n_columns * FLUSH_BYTES };
        frame.dst = buffer_reserve(out, frame.size);
        if (!frame.dst || sizes.failed)
                return -ENOMEM;

        ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setPledgedSrcSize(compressor, total);

        bool ok = compress_block(compressor, &frame, &sizes, ZSTD_e_flush);
        for (size_t i = 0; i < n_columns; i++)
                ok = ok && compress_block(compressor, &frame, &columns[i],
                                          i + 1 < n_columns ? ZSTD_e_flush : ZSTD_e_end);
        if (!ok)
                return -ENOMEM;

        buffer_resize(out, out->size + frame.pos);
        return 0;
}

int columns_unpack(struct cursor *columns, size_t n_columns, struct buffer *plain,
                   struct cursor packed)
{
        /* Its error values are huge, too. */
        unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
        if (size > COLUMNS_MAX_BYTES)
                return -EBADMSG;

        buffer_resize(plain, 0);
        char *data = buffer_reserve(plain, size);
        if (!data)
                return -ENOMEM;
        if (ZSTD_decompress(data, size, packed.data, packed.size) != size)
                return -EBADMSG;

        struct cursor all = { .data = (const uint8_t *)data, .size = size };
        for (size_t i = 0; i < n_columns; i++)
                columns[i] = (struct cursor){ .size = cursor_varint(&all) };
        for (size_t i = 0; i < n_columns; i++)
                columns[i].data = cursor_take(&all, columns[i].size);
        return all.failed || all.size > 0 ? -EBADMSG : 0;
}
