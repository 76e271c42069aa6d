#include "tests/unit/unit.h"

#include "proto/buffer.h"
#include "proto/framer.h"

struct verdict {
        struct framer framer;
        struct error error;
};

/* Scans it whole and byte by byte, which must agree. */
static struct verdict judge(const char *text)
{
        struct verdict whole = { 0 }, cut = { 0 };
        size_t size = strlen(text);
        int r = 0;

        assert_int_not_equal(framer_scan(&whole.framer, text, size, true, &whole.error), 0);
        for (size_t n = 0; r == 0; n++)
                r = framer_scan(&cut.framer, text, n, n == size, &cut.error);

        assert_string_equal(cut.error.message, whole.error.message);
        assert_int_equal(cut.framer.size, whole.framer.size);
        assert_int_equal(cut.framer.n_values, whole.framer.n_values);
        return whole;
}

static void test_json_passes(void **state)
{
        static const char *const cases[] = {
                "{}",
                "[ ]",
                "null",
                "-0",
                "[1.5e+3,-0.1E-2,1e999,true,false]",
                "[18446744073709551615,-9223372036854775808,123456789012345678901234.0]",
                "{ \"a\" :\r\n\t{\"\":[{}]} }",
                "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\\uD83D\\ude00\"",
                "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\x7f\"",
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct verdict verdict = judge(cases[i]);

                assert_string_equal(verdict.error.message, "");
                assert_int_equal(verdict.framer.size, strlen(cases[i]));
                assert_null(verdict.framer.flaw);
        }
}

static void test_what_is_not_json_is_a_parse_error(void **state)
{
        static const char *const cases[] = {
                "",
                "{'a':1}",
                "{a:1}",
                "[NaN]",
                "[-Infinity]",
                "[-01]",
                "[01]",
                "[1.]",
                "[.5]",
                "[+1]",
                "[1e]",
                "[0x10]",
                "[True]",
                "[1,]",
                "[,1]",
                "{\"a\":1,}",
                "{\"a\"}",
                "{\"a\" 1}",
                "[1 2]",
                "[}",
                "{]",
                "]",
                "/**/1",
                "[1",
                "\"a",
                "\"\t\"",
                "\"\n\"",
                "\"\\x\"",
                "\"\\u12g4\"",
                "\"\xff\"",
                "\"\xc0\x80\"",
                "\"\xed\xa0\x80\"",
                "\"\xe2\x82\"",
                "\"\xf4\x90\x80\x80\"",
                "\"\x80\"",
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
                if (judge(cases[i]).error.kind != ERROR_PARSE)
                        fail_msg("%s was not refused", cases[i]);
}

static void test_what_json_c_would_change_is_a_flaw(void **state)
{
        static const char *const cases[] = {
                "[18446744073709551616]", "[-9223372036854775809]",
                "{\"a\\u0000b\":1}",      "\"\\ud800\"",
                "\"\\ud800\\u0041\"",     "\"\\udc00\"",
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct verdict verdict = judge(cases[i]);

                assert_int_equal(verdict.error.kind, ERROR_NONE);
                assert_non_null(verdict.framer.flaw);
        }
}

static void test_a_value_ends_where_the_next_begins(void **state)
{
        struct verdict verdict = judge("{\"a\":[1,\"}\"]}{\"b\":2}");

        assert_int_equal(verdict.framer.size, strlen("{\"a\":[1,\"}\"]}"));
        assert_int_equal(verdict.framer.n_values, 4);
}

static enum error_kind judge_repeated(const char *head, const char *part, size_t n,
                                      const char *tail, size_t n_tails)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        buffer_add_text(&text, head);
        for (size_t i = 0; i < n; i++)
                buffer_add_text(&text, part);
        for (size_t i = 0; i < n_tails; i++)
                buffer_add_text(&text, tail);
        return judge(text.data).error.kind;
}

static void test_each_limit_is_exact_and_needs_no_end(void **state)
{
        assert_int_equal(judge_repeated("", "[", 32, "]", 32), ERROR_NONE);
        assert_int_equal(judge_repeated("", "[", 33, "", 0), ERROR_LIMIT);
        assert_int_equal(judge_repeated("[", "0,", 19998, "0]", 1), ERROR_NONE);
        assert_int_equal(judge_repeated("[", "0,", 20000, "", 0), ERROR_LIMIT);
        assert_int_equal(judge_repeated("\"", "x", (1 << 20) - 2, "\"", 1), ERROR_NONE);
        assert_int_equal(judge_repeated("\"", "x", (1 << 20) - 1, "\"", 1), ERROR_LIMIT);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_json_passes),
                cmocka_unit_test(test_what_is_not_json_is_a_parse_error),
                cmocka_unit_test(test_what_json_c_would_change_is_a_flaw),
                cmocka_unit_test(test_a_value_ends_where_the_next_begins),
                cmocka_unit_test(test_each_limit_is_exact_and_needs_no_end),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
