/*
 * Any bytes as the names, the dictionary and the samples of a chunk, and then its listing and its
 * profile. The input is what is inside the compression, since a checksum would stop nearly all.
 */
#include "daemon/sampling/profile/listing.h"
#include "daemon/sampling/profile/profile.h"

static struct cursor next_part(struct cursor *in, struct buffer *packed)
{
        static ZSTD_CCtx *compressor;
        size_t size = cursor_varint(in);
        const void *plain = cursor_take(in, size);

        size = plain ? size : 0;
        compressor = compressor ?: ZSTD_createCCtx();
        char *out = buffer_reserve(packed, ZSTD_compressBound(size));
        return (struct cursor){
                .data = (uint8_t *)out,
                .size = ZSTD_compressCCtx(compressor, out, ZSTD_compressBound(size), plain, size,
                                          -9),
        };
}

static void read_all(struct names *names, const struct dictionary *dictionary,
                     const struct chunk *chunk, enum profile_kind by)
{
        struct sample_listing listing = { .names = names_ref(names) };
        struct profile_query query = { .by = by };
        struct profile_rows page;

        for (size_t i = 0; i < chunk->n_samples; i++)
                sample_listing_add(&listing, dictionary, chunk, &chunk->samples[i]);
        sample_listing_clear(&listing);

        sample_filter_init(&query.filter);
        CLEANUP(profile_free) struct profile *profile = profile_new(&query, names);
        profile_add_chunk(profile, dictionary, chunk);
        profile_end_segment(profile, dictionary);
        profile_sort(profile);
        profile_read(profile, &page, 0, SIZE_MAX);
        profile_rows_clear(&page);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        static struct chunk chunk;
        CLEANUP(buffer_clear) struct buffer packed = { 0 };
        CLEANUP(names_unref) struct names *names = names_new();
        struct cursor in = { .data = data, .size = size };
        enum profile_kind by = cursor_varint(&in) % ARRAY_SIZE(profile_kind_names);
        struct dictionary dictionary;

        dictionary_init(&dictionary);
        if (names_unpack(names, next_part(&in, &packed)) == 0 && names_finish(names) == 0 &&
            dictionary_unpack(&dictionary, next_part(&in, &packed)) == 0 &&
            chunk_unpack(&chunk, &dictionary, next_part(&in, &packed)) == 0)
                read_all(names, &dictionary, &chunk, by);
        dictionary_clear(&dictionary);
        return 0;
}
