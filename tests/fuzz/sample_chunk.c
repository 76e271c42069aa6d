/*
 * Any bytes as the names, the dictionary and the samples of a chunk, and then its listing and its
 * profile. The input is what is inside the compression, since a checksum would stop nearly all.
 */
#include "daemon/sampling/profile/listing.h"
#include "daemon/sampling/profile/profile.h"

static struct cursor next_part(struct cursor *in, struct buffer *packed, bool has_tags)
{
        static ZSTD_CCtx *compressor;
        size_t size = cursor_varint(in);
        const void *plain = cursor_take(in, size);

        size = plain ? size : 0;
        compressor = compressor ?: ZSTD_createCCtx();
        char *out = buffer_reserve(packed, ZSTD_compressBound(size) + 1);
        out[0] = COLUMNS_VERSION;
        size = ZSTD_compressCCtx(compressor, out + has_tags, ZSTD_compressBound(size), plain, size,
                                 -9);
        return (struct cursor){ .data = (uint8_t *)out, .size = has_tags + size };
}

static void read_all(const struct segment_view *segment, const struct chunk *chunk,
                     enum profile_kind by)
{
        struct sample_listing listing = { 0 };
        struct profile_query query = { .by = by, .owner_keys = by % 2 * KEY_THREAD };
        struct profile_rows page;

        if (by % 2)
                sample_listing_want_places(&listing);
        for (size_t i = 0; i < chunk->n_samples; i++)
                sample_listing_add(&listing, segment, 1, chunk, &chunk->samples[i]);
        sample_listing_clear(&listing);

        if (by == PROFILE_BY_CALLER || by == PROFILE_BY_CALLEE)
                strcpy(query.symbol, "[kernel]");
        sample_filter_init(&query.filter);
        CLEANUP(profile_free) struct profile *profile = profile_new(&query, PROFILE_MAX_ROWS);
        profile_add_chunk(profile, segment, chunk);
        profile_end_segment(profile, segment);
        profile_finish(profile);
        profile_read(profile, &page, 0, SIZE_MAX);
        profile_rows_clear(&page);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        static struct chunk chunk;
        CLEANUP(buffer_clear) struct buffer packed = { 0 };
        CLEANUP(names_free) struct names *names = names_new();
        struct cursor in = { .data = data, .size = size };
        uint64_t choice = cursor_varint(&in);
        bool has_tags = choice / N_PROFILE_KINDS % 2;
        struct dictionary dictionary;

        dictionary_init(&dictionary);
        if (names_unpack(names, next_part(&in, &packed, has_tags)) == 0 &&
            dictionary_unpack(&dictionary, next_part(&in, &packed, has_tags)) == 0 &&
            chunk_unpack(&chunk, &dictionary, next_part(&in, &packed, has_tags)) == 0) {
                names_finish(names);
                read_all(&(struct segment_view){ &dictionary, names }, &chunk,
                         choice % N_PROFILE_KINDS);
        }
        dictionary_clear(&dictionary);
        return 0;
}
