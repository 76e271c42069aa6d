/*
 * Any bytes as a stored result, as rows of cgroups, and as a chunk of intervals. They stand for
 * what is inside the compression, since the checksum would stop nearly all. What decodes must also
 * encode unchanged.
 */
#include "daemon/store/tables/chunk.h"

#include <zstd.h>

#include "daemon/store/tables/result_blob.h"

static uint64_t hash_interval(uint64_t hash, struct shape shape, const struct interval *interval)
{
        hash = hash_bytes(hash, &interval->end_ns, sizeof(interval->end_ns));
        for (size_t i = 0; i < shape_cells(shape); i++)
                hash = hash_bytes(hash, &interval->grid[i],
                                  offsetof(struct count, quality) + sizeof(enum quality));
        if (interval->peaks)
                hash = hash_bytes(hash, interval->peaks, shape.n_peaks * sizeof(struct peak));
        return hash;
}

/* Hashes the intervals that decode, and encodes them again into copy. */
static uint64_t read_chunk(struct shape shape, const struct buffer *bytes, struct buffer *copy)
{
        CLEANUP(chunk_reader_free) struct chunk_reader *reader = NULL;
        struct cursor cursor = { (const uint8_t *)bytes->data, bytes->size };
        struct interval interval;
        uint64_t hash = HASH_SEED;

        if (chunk_reader_new(&reader, shape, cursor) < 0)
                return hash;
        if (!chunk_reader_has_peaks(reader))
                shape.n_peaks = 0;

        CLEANUP(chunk_writer_free) struct chunk_writer *writer = chunk_writer_new(shape, 0);
        while (chunk_reader_next(reader, &interval) > 0) {
                hash = hash_interval(hash, shape, &interval);
                chunk_writer_add(writer, interval.end_ns, interval.grid);
                if (interval.peaks)
                        chunk_writer_add_peaks(writer, interval.peaks);
        }
        chunk_writer_finish(writer, copy);
        return hash;
}

static void try_chunk(const uint8_t *data, size_t size)
{
        CLEANUP(buffer_clear) struct buffer packed = { 0 };
        CLEANUP(buffer_clear) struct buffer copy = { 0 };
        CLEANUP(buffer_clear) struct buffer second_copy = { 0 };
        struct shape shape = { data[1] % 8, data[2] % 8, data[3] % 8 };
        size_t room = ZSTD_compressBound(size);

        char *out = buffer_reserve(&packed, room);
        buffer_resize(&packed, ZSTD_compress(out, room, data, size, 1));

        uint64_t hash = read_chunk(shape, &packed, &copy);
        if (read_chunk(shape, &copy, &second_copy) != hash)
                abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(result_free) struct result *result = NULL;
        CLEANUP(result_free) struct result *again = NULL;
        CLEANUP(buffer_clear) struct buffer copy = { 0 };

        if (size >= 4) {
                struct cgroup_interval interval;

                try_chunk(data, size);
                cgroup_interval_decode(&interval, data[0] % 4,
                                       &(struct cursor){ data + 1, size - 1 });
                cgroup_rows_clear(&interval.rows);
        }
        if (result_decode(&result, (struct cursor){ data, size }) < 0)
                return 0;
        if (result_encode(result, &copy) < 0 ||
            result_decode(&again, (struct cursor){ (const uint8_t *)copy.data, copy.size }) < 0)
                abort();
        return 0;
}
