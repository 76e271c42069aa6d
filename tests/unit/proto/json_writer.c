#include "tests/unit/unit.h"

#include <math.h>

#include "proto/framer.h"
#include "proto/json_writer.h"

#define WRITER(json)                                                                               \
        CLEANUP(buffer_clear) struct buffer json##_text = { 0 };                                   \
        struct json_writer json = { .out = &json##_text }

static void test_values_nest_with_commas_between(void **state)
{
        WRITER(json);

        json_begin_object(&json, NULL);
        json_begin_array(&json, "a");
        json_end_array(&json);
        json_begin_array(&json, "b\"");
        json_put_bool(&json, NULL, true);
        json_put_string(&json, NULL, NULL);
        json_put_u64_if(&json, NULL, false, 1);
        json_put_hex(&json, NULL, 0x1c2);
        json_put_time(&json, NULL, 0);
        json_end_array(&json);
        json_put_json(&json, "c", "{ \"d \\\" e\\\\\" :\n 1 }");
        json_end_object(&json);
        assert_string_equal(json.out->data, "{\"a\":[],\"b\\\"\":[true,null,null,\"0x1c2\",null],"
                                            "\"c\":{\"d \\\" e\\\\\":1}}");
}

static void test_integers_are_exact(void **state)
{
        WRITER(json);

        json_put_u64(&json, NULL, 0);
        json_put_u64(&json, NULL, (UINT64_C(1) << 53) + 1);
        json_put_u64(&json, NULL, UINT64_MAX);
        json_put_i64(&json, NULL, INT64_MIN);
        assert_string_equal(json.out->data,
                            "0,9007199254740993,18446744073709551615,-9223372036854775808");
}

static void test_what_is_no_number_is_null(void **state)
{
        WRITER(json);

        json_put_double(&json, NULL, NAN);
        json_put_double(&json, NULL, -INFINITY);
        json_put_double(&json, NULL, 1);
        json_put_double(&json, NULL, 0.1);
        json_put_double(&json, NULL, 1e-6);
        assert_string_equal(json.out->data, "null,null,1,0.1,1e-06");
}

static void assert_is_json(const struct buffer *text)
{
        struct framer framer = { 0 };
        struct error err = { 0 };

        assert_int_equal(framer_scan(&framer, text->data, text->size, true, &err), 1);
        assert_int_equal(framer.size, text->size);
}

static void test_doubles_read_back(void **state)
{
        uint64_t seed = 2;

        for (int i = 0; i < 5000; i++) {
                WRITER(json);
                uint64_t bits = random_next(&seed);
                double value;

                memcpy(&value, &bits, sizeof(value));
                json_put_double(&json, NULL, value);
                assert_is_json(json.out);
                assert_true(!isfinite(value) || strtod(json.out->data, NULL) == value);
        }
}

static void test_text_stays_on_one_line_and_bad_bytes_are_replaced(void **state)
{
        WRITER(json);

        json_put_string(&json, NULL, "\xc3\xa9\n\x1b\xff\xe2\x80\xa8\xe2\x82");
        assert_string_equal(json.out->data, "\"\xc3\xa9\\n\\u001b\\ufffd\\u2028\\ufffd\\ufffd\"");
}

static void test_any_bytes_give_valid_json(void **state)
{
        uint64_t seed = 3;

        for (int i = 0; i < 5000; i++) {
                WRITER(json);
                uint64_t bytes[2] = { random_next(&seed), random_next(&seed) };

                json_put_text(&json, NULL, (char *)bytes, random_below(&seed, sizeof(bytes) + 1));
                assert_is_json(json.out);
        }
}

static void test_writing_stops_at_the_limit(void **state)
{
        WRITER(json);

        json.max_size = 100;
        for (int i = 0; i < 1000; i++)
                json_put_null(&json, NULL);
        assert_true(json.out->failed);
        assert_in_range(json.out->size, 100, 110);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_values_nest_with_commas_between),
                cmocka_unit_test(test_integers_are_exact),
                cmocka_unit_test(test_what_is_no_number_is_null),
                cmocka_unit_test(test_doubles_read_back),
                cmocka_unit_test(test_text_stays_on_one_line_and_bad_bytes_are_replaced),
                cmocka_unit_test(test_any_bytes_give_valid_json),
                cmocka_unit_test(test_writing_stops_at_the_limit),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
