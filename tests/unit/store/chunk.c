#include "daemon/store/tables/chunk.h"

#include <fcntl.h>

#include "daemon/store/tables/result_blob.h"
#include "tests/unit/store/simulated.h"

static struct cursor cursor_of(const struct buffer *buffer)
{
        return (struct cursor){ (const uint8_t *)buffer->data, buffer->size };
}

static struct buffer encode(const struct series *series, struct shape shape)
{
        CLEANUP(chunk_writer_free)
        struct chunk_writer *writer = chunk_writer_new(shape, series->from_ns);
        struct buffer bytes = { 0 };

        for (size_t i = 0; i < series->n_intervals; i++)
                chunk_writer_add(writer, series->end_ns[i], series_grid(series, i));
        assert_int_equal(chunk_writer_finish(writer, &bytes), 0);
        return bytes;
}

static void assert_decodes_to(struct cursor bytes, struct shape shape, const struct series *series)
{
        CLEANUP(chunk_reader_free) struct chunk_reader *reader = NULL;
        struct interval interval;

        assert_int_equal(chunk_reader_new(&reader, shape, bytes), 0);
        for (size_t i = 0; i < series->n_intervals; i++) {
                assert_int_equal(chunk_reader_next(reader, &interval), 1);
                assert_int_equal(interval.from_ns, series_begin_ns(series, i));
                assert_int_equal(interval.end_ns, series->end_ns[i]);
                assert_counts_equal(interval.grid, series_grid(series, i), series->n_cells);
        }
        assert_int_equal(chunk_reader_next(reader, &interval), 0);
}

/* Of any magnitude, and often an extreme or one that a predictor might guess. */
static uint64_t any_number(uint64_t *seed, uint64_t likely)
{
        switch (random_below(seed, 6)) {
        case 0:
                return 0;
        case 1:
                return UINT64_MAX;
        case 2:
        case 3:
                return likely;
        default: {
                uint64_t shift = random_below(seed, 64);
                return random_next(seed) >> shift;
        }
        }
}

static struct series *any_series(uint64_t seed, struct shape shape, size_t n_intervals)
{
        uint64_t end_ns = random_below(&seed, NS_PER_S);
        struct series *series = series_new(shape_cells(shape), end_ns);

        while (n_intervals-- > 0) {
                uint64_t length_ns = any_number(&seed, NS_PER_MS) >> 16;
                struct count *grid = series_append(series, end_ns += length_ns);

                for (struct count *count = grid; count < grid + series->n_cells; count++) {
                        count->enabled_ns = any_number(&seed, length_ns);
                        count->running_ns = any_number(&seed, count->enabled_ns);
                        count->raw = any_number(&seed, count->running_ns);
                        count->value = any_number(&seed, count->raw);
                        count->quality = random_below(&seed, QUALITY_ABSENT + 1);
                }
        }
        return series;
}

static void any_counts_come_back_exactly(void **state)
{
        for (uint64_t seed = 0; seed < 300; seed++) {
                struct shape shape = { seed % 7, seed % 5 };
                CLEANUP(series_free) struct series *series = any_series(seed, shape, seed);
                CLEANUP(buffer_clear) struct buffer bytes = encode(series, shape);

                assert_decodes_to(cursor_of(&bytes), shape, series);
        }
}

/* A change that fails this makes every existing database unreadable. */
static void a_released_chunk_still_decodes(void **state)
{
        struct shape shape = { 3, 2 };
        CLEANUP(series_free) struct series *series = any_series(1, shape, 24);
        CLEANUP(buffer_clear) struct buffer bytes = { 0 };
        CLEANUP(close)
        int fd = open(SOURCE_ROOT "/tests/unit/store/format-1.chunk", O_RDONLY | O_CLOEXEC);

        assert_int_equal(buffer_add_file(&bytes, fd, 1 << 16), 0);
        assert_decodes_to(cursor_of(&bytes), shape, series);
}

static void no_flipped_bit_gives_a_wrong_number(void **state)
{
        struct shape shape = { 2, 2 };
        CLEANUP(series_free) struct series *series = any_series(2, shape, 5);
        CLEANUP(buffer_clear) struct buffer bytes = encode(series, shape);

        for (size_t bit = 0; bit < bytes.size * 8; bit++) {
                CLEANUP(chunk_reader_free) struct chunk_reader *reader = NULL;

                ((uint8_t *)bytes.data)[bit / 8] ^= 1 << bit % 8;
                if (chunk_reader_new(&reader, shape, cursor_of(&bytes)) != -EBADMSG)
                        assert_decodes_to(cursor_of(&bytes), shape, series);
                ((uint8_t *)bytes.data)[bit / 8] ^= 1 << bit % 8;
        }
}

static void a_chunk_of_another_shape_is_refused(void **state)
{
        CLEANUP(series_free) struct series *series = any_series(3, (struct shape){ 3, 2 }, 5);
        CLEANUP(buffer_clear) struct buffer bytes = encode(series, (struct shape){ 3, 2 });
        struct chunk_reader *reader;

        assert_int_equal(chunk_reader_new(&reader, (struct shape){ 2, 3 }, cursor_of(&bytes)),
                         -EBADMSG);
}

static void a_result_that_is_cut_short_is_refused(void **state)
{
        CLEANUP(simulated_clear) struct simulated run = simulated_new(1, 2, NS_PER_S);
        CLEANUP(buffer_clear) struct buffer bytes = { 0 };
        struct result *result;

        series_free(simulated_next(&run, 3));
        result_add_thread(run.result, 7, "worker");
        assert_int_equal(result_encode(run.result, &bytes), 0);
        while (bytes.size-- > 0)
                assert_int_equal(result_decode(&result, cursor_of(&bytes)), -EBADMSG);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(any_counts_come_back_exactly),
                cmocka_unit_test(a_released_chunk_still_decodes),
                cmocka_unit_test(no_flipped_bit_gives_a_wrong_number),
                cmocka_unit_test(a_chunk_of_another_shape_is_refused),
                cmocka_unit_test(a_result_that_is_cut_short_is_refused),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
