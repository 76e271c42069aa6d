#include "daemon/sampling/format/columns.h"

enum {
        /* A block's header, and its tables if it turns out not to shrink. */
        FLUSH_BYTES = 64,
        MAX_MERGED_BYTES = 2 << 20,
        QUICK_LEVEL = 1,
        /* Level 9 would gain only 2%, and take more memory. */
        MERGED_LEVEL = 6,
};

static bool compress_block(ZSTD_CCtx *compressor, ZSTD_outBuffer *out, const struct buffer *column,
                           ZSTD_EndDirective end)
{
        ZSTD_inBuffer in = { .src = column->data, .size = column->size };

        return ZSTD_compressStream2(compressor, out, &in, end) == 0;
}

static int add_frame(struct buffer *out, ZSTD_CCtx *compressor, int level,
                     const struct buffer *columns, size_t n_columns, size_t n_used)
{
        CLEANUP(buffer_clear) struct buffer head = { 0 };
        size_t total = 0;

        buffer_add_varint(&head, n_used);
        for (size_t i = 0; i < n_columns; i++) {
                head.failed |= columns[i].failed;
                total += columns[i].size;
                if (columns[i].size > 0) {
                        buffer_add_varint(&head, i);
                        buffer_add_varint(&head, columns[i].size);
                }
        }
        total += head.size;
        if (total > COLUMNS_MAX_BYTES)
                return -EFBIG;

        buffer_add_varint(out, COLUMNS_VERSION);
        ZSTD_outBuffer frame = { .size = ZSTD_compressBound(total) + n_columns * FLUSH_BYTES };
        frame.dst = buffer_reserve(out, frame.size);
        if (!frame.dst || head.failed)
                return -ENOMEM;

        ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, level);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setPledgedSrcSize(compressor, total);

        bool ok = compress_block(compressor, &frame, &head, ZSTD_e_flush);
        for (size_t i = 0; i < n_columns && ok; i++)
                if (columns[i].size > 0)
                        ok = compress_block(compressor, &frame, &columns[i],
                                            --n_used > 0 ? ZSTD_e_flush : ZSTD_e_end);
        if (!ok)
                return -ENOMEM;

        buffer_resize(out, out->size + frame.pos);
        return 0;
}

static int pack_at_level(struct buffer *out, ZSTD_CCtx *compressor, int level,
                         struct buffer *columns, size_t n_columns)
{
        size_t n_used = 0;

        for (size_t i = 0; i < n_columns; i++)
                n_used += columns[i].size > 0 || columns[i].failed;

        int r = n_used > 0 ? add_frame(out, compressor, level, columns, n_columns, n_used) : 0;
        for (size_t i = 0; i < n_columns; i++)
                buffer_clear(&columns[i]);
        return r;
}

int columns_pack(struct buffer *out, ZSTD_CCtx *compressor, struct buffer *columns,
                 size_t n_columns)
{
        return pack_at_level(out, compressor, QUICK_LEVEL, columns, n_columns);
}

int merged_columns_add(struct merged_columns *merged, struct cursor packed)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct cursor columns[COLUMNS_MAX_TAGS];
        size_t n_bytes = merged->n_bytes;

        int r = packed.size > 0 && packed.data[0] == COLUMNS_VERSION
                        ? columns_unpack(columns, COLUMNS_MAX_TAGS, 0, &plain, packed)
                        : -EBADMSG;
        if (r < 0)
                return r;

        for (size_t i = 0; i < COLUMNS_MAX_TAGS; i++)
                n_bytes += columns[i].size;
        if (n_bytes > MAX_MERGED_BYTES)
                return -EFBIG;

        for (size_t i = 0; i < COLUMNS_MAX_TAGS; i++)
                if (columns[i].size > 0)
                        buffer_add(&merged->columns[i], columns[i].data, columns[i].size);
        merged->n_bytes = n_bytes;
        return 0;
}

int merged_columns_pack(struct merged_columns *merged, struct buffer *out)
{
        ZSTD_CCtx *compressor = ZSTD_createCCtx();

        merged->columns[0].failed |= !compressor;
        int r = pack_at_level(out, compressor, MERGED_LEVEL, merged->columns, COLUMNS_MAX_TAGS);
        ZSTD_freeCCtx(compressor);
        return r;
}

int columns_unpack(struct cursor *columns, size_t n_columns, size_t n_in_version_1,
                   struct buffer *plain, struct cursor packed)
{
        bool has_tags = packed.size > 0 && packed.data[0] == COLUMNS_VERSION;

        cursor_take(&packed, has_tags);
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

        struct cursor body = { .data = (const uint8_t *)data, .size = size };
        uint64_t n_stored = has_tags ? cursor_varint(&body) : n_in_version_1;
        struct cursor head = body;

        for (uint64_t i = 0; i < n_stored << has_tags && !body.failed; i++)
                cursor_varint(&body);
        for (size_t i = 0; i < n_columns; i++)
                columns[i] = (struct cursor){ .data = body.data };
        for (uint64_t i = 0; i < n_stored && !body.failed && !head.failed; i++) {
                uint64_t tag = has_tags ? cursor_varint(&head) : i;
                struct cursor column = { .size = cursor_varint(&head) };

                column.data = cursor_take(&body, column.size);
                if (tag < n_columns)
                        columns[tag] = column;
        }
        return head.failed || body.failed || body.size > 0 ? -EBADMSG : 0;
}
