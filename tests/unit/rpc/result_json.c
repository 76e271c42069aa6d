/* Counts that a machine without a PMU never makes. */
#include "tests/unit/unit.h"

#include "daemon/rpc/result_json.h"

static char *write_counts(struct count on_cpu_0, struct count on_cpu_4)
{
        CLEANUP(result_free) struct result *result = result_new(1, (int[]){ 0, 4 }, 2);
        struct buffer text = { 0 };

        result->run = 1;
        result->events[0].name = strdup("cycles");
        result->events[0].scale = 1;
        result->totals[0] = on_cpu_0;
        result->totals[1] = on_cpu_4;
        run_result_write(&(struct json_writer){ .out = &text }, result);
        return buffer_steal(&text);
}

static void test_a_scaled_count_gives_its_raw_count_and_coverage(void **state)
{
        CLEANUP(free)
        char *text = write_counts((struct count){ 400, 100, 40, 10, QUALITY_SCALED },
                                  (struct count){ 50, 50, 40, 40, QUALITY_EXACT });

        assert_contains(text, "\"count\":450,\"quality\":\"scaled\",\"raw\":150,");
        assert_contains(text, "\"coverage\":0.625,");
        assert_contains(text, "{\"cpu\":4,\"count\":50,\"quality\":\"exact\"}");
}

static void test_an_unknown_count_is_null_with_a_reason(void **state)
{
        const struct count unknown = { .quality = QUALITY_NOT_COUNTED };
        CLEANUP(free) char *text = write_counts(unknown, unknown);

        assert_contains(text, "\"count\":null,\"quality\":\"not_counted\",\"raw\":null,");
        assert_contains(text, "\"coverage\":null,\"reason\":\"");
        assert_null(strstr(text, "\"count\":0"));
}

static void test_a_cpu_where_the_event_has_no_place_is_left_out(void **state)
{
        CLEANUP(free)
        char *text =
                write_counts(COUNT_EMPTY, (struct count){ .value = UINT64_MAX, .raw = UINT64_MAX });

        assert_contains(text, "[{\"cpu\":4,\"count\":18446744073709551615,\"quality\":\"exact\"}]");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_scaled_count_gives_its_raw_count_and_coverage),
                cmocka_unit_test(test_an_unknown_count_is_null_with_a_reason),
                cmocka_unit_test(test_a_cpu_where_the_event_has_no_place_is_left_out),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
