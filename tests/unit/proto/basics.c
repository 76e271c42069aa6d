#include "tests/unit/unit.h"

#include <fcntl.h>

#include "proto/cpuset.h"
#include "proto/error.h"
#include "proto/text.h"
#include "proto/timestamp.h"

static void test_a_buffer_keeps_text_of_any_length(void **state)
{
        CLEANUP(buffer_clear) struct buffer buffer = { 0 };

        for (int width = 1; width < 400; width++) {
                size_t before = buffer.size;

                buffer_add_format(&buffer, "%*d", width, 7);
                assert_int_equal(buffer.size, before + (size_t)width);
                assert_int_equal(strlen(buffer.data), buffer.size);
        }
        buffer_drop_front(&buffer, buffer.size - 2);
        assert_string_equal(buffer.data, " 7");
}

static void test_a_failed_buffer_stays_failed(void **state)
{
        struct buffer buffer = { 0 };

        assert_null(buffer_reserve(&buffer, SIZE_MAX));
        buffer_add_text(&buffer, "more");
        assert_int_equal(buffer.size, 0);
        assert_null(buffer_steal(&buffer));
}

static void test_a_file_past_its_limit_is_refused(void **state)
{
        for (size_t limit = 4; limit <= 5; limit++) {
                CLEANUP(buffer_clear) struct buffer buffer = { 0 };
                int ends[2];

                assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
                assert_int_equal(write(ends[1], "12345", 5), 5);
                close(ends[1]);
                assert_int_equal(buffer_add_file(&buffer, ends[0], limit), limit < 5 ? -EFBIG : 0);
                close(ends[0]);
        }
}

static void test_varints_read_back_and_a_cut_one_fails(void **state)
{
        uint64_t seed = 1;

        for (int i = 0; i < 2000; i++) {
                CLEANUP(buffer_clear) struct buffer buffer = { 0 };
                int64_t value = (int64_t)random_next(&seed) >> (i % 64);

                buffer_add_varint(&buffer, zigzag_encode(value));
                struct cursor whole = { (uint8_t *)buffer.data, buffer.size };
                assert_int_equal(zigzag_decode(cursor_varint(&whole)), value);
                assert_true(whole.size == 0 && !whole.failed);

                struct cursor cut = { (uint8_t *)buffer.data, buffer.size - 1 };
                cursor_varint(&cut);
                assert_true(cut.failed);
        }
}

static void test_cpu_lists_are_written_as_the_kernel_does(void **state)
{
        static const char *const cases[][2] = {
                { "", "" },
                { "0-3,8\n", "0-3,8" },
                { " 5 , 1 - 2,3", "1-3,5" },
                { "63,64,4095", "63-64,4095" },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct cpuset set;

                assert_int_equal(cpuset_parse(&set, cases[i][0]), 0);
                CLEANUP(free) char *text = cpuset_format(&set);
                assert_string_equal(text, cases[i][1]);
        }
}

static void test_bad_cpu_lists_are_refused(void **state)
{
        static const char *const cases[] = { "3-1", "1,", ",1", "-1", "1-", "a", "1 2", "1-2-3" };
        struct cpuset set;

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
                assert_int_equal(cpuset_parse(&set, cases[i]), -EINVAL);
        assert_int_equal(cpuset_parse(&set, "0-4096"), -ERANGE);
}

static void test_cpu_sets_combine(void **state)
{
        struct cpuset a, b, both, either, only;

        cpuset_parse(&a, "0-99");
        cpuset_parse(&b, "90-129");
        both = either = only = a;
        cpuset_intersect(&both, &b);
        cpuset_unite(&either, &b);
        cpuset_subtract(&only, &b);

        assert_int_equal(cpuset_count(&both), 10);
        assert_int_equal(cpuset_count(&either), 130);
        assert_int_equal(cpuset_count(&only), 90);
        assert_true(cpuset_overlaps(&a, &b) && !cpuset_overlaps(&only, &b));
}

static void test_an_error_can_be_given_context(void **state)
{
        struct error err = { 0 };

        assert_int_equal(error_set(&err, ERROR_BUSY, "taken"), -EBUSY);
        error_format(&err, err.kind, "cpu 3: %s", err.message);
        assert_string_equal(err.message, "cpu 3: taken");

        for (enum error_kind kind = ERROR_PARSE; kind <= ERROR_STORAGE; kind++)
                assert_int_equal(error_kind_from_name(error_kind_name(kind)), kind);
        assert_int_equal(error_kind_from_name("from_the_future"), ERROR_INTERNAL);
}

static void test_printable_text_cannot_steer_a_terminal(void **state)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        text_add_printable(&text, "\xc3\xa9\x1b[m\n\xff\xc2\x9b");
        assert_string_equal(text.data, "\xc3\xa9\\x1b[m\\x0a\\xff\\xc2\\x9b");
}

static void test_the_nearest_name_is_suggested_only_if_it_is_near(void **state)
{
        struct near_miss near = { .word = "CYLCES" }, far = { .word = "bananas" };
        static const char *const names[] = { "cs", "cycles", "ref-cycles" };

        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
                near_miss_consider(&near, names[i]);
                near_miss_consider(&far, names[i]);
        }
        assert_string_equal(near.best, "cycles");
        assert_string_equal(far.best, "");
}

static void test_numbers_are_whole_and_fit(void **state)
{
        uint64_t value;

        assert_int_equal(number_parse("010", &value), 0);
        assert_int_equal(value, 10);
        assert_int_equal(number_parse("0xffffffffffffffff", &value), 0);
        assert_int_equal(value, UINT64_MAX);
        assert_int_equal(number_parse("18446744073709551616", &value), -ERANGE);
        assert_int_equal(number_parse("-1", &value), -EINVAL);
        assert_int_equal(number_parse("1 ", &value), -EINVAL);
        assert_int_equal(number_parse("0x", &value), -EINVAL);
}

static void test_arithmetic_saturates(void **state)
{
        assert_int_equal(add_saturating(UINT64_MAX - 1, 2), UINT64_MAX);
        assert_int_equal(scale_saturating(UINT64_MAX, 6, 6), UINT64_MAX);
        assert_int_equal(scale_saturating(UINT64_C(1) << 62, 1000, 2000), UINT64_C(1) << 61);
        assert_int_equal(scale_saturating(UINT64_MAX, 3, 2), UINT64_MAX);
}

static void test_the_stored_hash_is_fnv_1a(void **state)
{
        assert_int_equal(hash_bytes(HASH_SEED, "a", 1), UINT64_C(0xaf63dc4c8601ec8c));
}

static void test_times_are_rfc_3339(void **state)
{
        /* As `date -d 2026-01-31T12:00:00Z +%s` has it. */
        const int64_t noon_us = INT64_C(1769860800) * 1000000;
        char text[TIMESTAMP_BYTES];
        int64_t time_us;

        assert_string_equal(timestamp_format(text, noon_us + 123), "2026-01-31T12:00:00.000123Z");
        assert_string_equal(timestamp_format(text, -1), "1969-12-31T23:59:59.999999Z");
        assert_string_equal(timestamp_format(text, INT64_MAX), "9999-12-31T23:59:59.999999Z");

        assert_int_equal(timestamp_parse("2026-01-31t17:30:00.5+05:30", &time_us), 0);
        assert_int_equal(time_us, noon_us + 500000);
        assert_int_equal(timestamp_parse("2026-01-31 11:00:00.000001999-01:00", &time_us), 0);
        assert_int_equal(time_us, noon_us + 1);
}

static void test_times_that_are_unclear_or_absent_are_refused(void **state)
{
        static const char *const cases[] = {
                "",
                "2026-01-31",
                "2026-01-31T12:00:00",
                "2026-02-29T12:00:00Z",
                "2026-00-10T12:00:00Z",
                "2026-01-00T12:00:00Z",
                "2026-01-31T24:00:00Z",
                "2026-01-31T12:00:00.Z",
                "2026-01-31T12:00:00Zx",
        };
        int64_t time_us;

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
                assert_int_equal(timestamp_parse(cases[i], &time_us), -EINVAL);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_buffer_keeps_text_of_any_length),
                cmocka_unit_test(test_a_failed_buffer_stays_failed),
                cmocka_unit_test(test_a_file_past_its_limit_is_refused),
                cmocka_unit_test(test_varints_read_back_and_a_cut_one_fails),
                cmocka_unit_test(test_cpu_lists_are_written_as_the_kernel_does),
                cmocka_unit_test(test_bad_cpu_lists_are_refused),
                cmocka_unit_test(test_cpu_sets_combine),
                cmocka_unit_test(test_an_error_can_be_given_context),
                cmocka_unit_test(test_printable_text_cannot_steer_a_terminal),
                cmocka_unit_test(test_the_nearest_name_is_suggested_only_if_it_is_near),
                cmocka_unit_test(test_numbers_are_whole_and_fit),
                cmocka_unit_test(test_arithmetic_saturates),
                cmocka_unit_test(test_the_stored_hash_is_fnv_1a),
                cmocka_unit_test(test_times_are_rfc_3339),
                cmocka_unit_test(test_times_that_are_unclear_or_absent_are_refused),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
