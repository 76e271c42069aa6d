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
        run_result_write(&(struct json_writer){ .out = &text }, result, PER_DEFAULT);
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

/* Two sockets of one core and two threads each, and an uncore event. CPU 4 is offline. */
static char *write_per(enum aggregation per)
{
        CLEANUP(result_free) struct result *result = result_new(2, (int[]){ 0, 1, 2, 3, 4 }, 5);
        struct buffer text = { 0 };

        result->topology = strdup("0.0.7.0,1.0.7.0,0.0.7.0,1.0.7.0,,");
        for (uint64_t cpu = 0; cpu < 4; cpu++)
                result->totals[cpu] = (struct count){ 1 << cpu, 1 << cpu, 10, 10 };
        result->totals[3].quality = QUALITY_SCALED;
        result->totals[5 + 3] = (struct count){ 100, 100, 10, 10 };
        result->events[0].scale = result->events[1].scale = 1;
        metrics_add(&result->metrics, &result->n_metrics,
                    &(struct metric){ .formula = (char[]){ "[1] / [0]" } });
        run_result_write(&(struct json_writer){ .out = &text }, result, per);
        return buffer_steal(&text);
}

static void test_cpus_are_summed_by_their_place(void **state)
{
        CLEANUP(free) char *cores = write_per(PER_CORE);
        CLEANUP(free) char *nodes = write_per(PER_NODE);

        assert_contains(cores,
                        "\"cpu\":0,\"group\":\"S0-D0-C7\",\"count\":5,\"quality\":\"exact\"");
        assert_contains(cores, "\"group\":\"S1-D0-C7\",\"count\":10,\"quality\":\"scaled\"");
        assert_contains(cores, "[{\"cpu\":1,\"group\":\"S1-D0-C7\",\"count\":100,");
        assert_contains(cores, "[{\"cpu\":1,\"group\":\"S1-D0-C7\",\"value\":10");
        assert_contains(cores, "\"cpu_count\":1}]");
        assert_contains(nodes, "\"group\":\"N0\",\"count\":15,");
        assert_contains(nodes, "\"cpu_count\":4}]");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_scaled_count_gives_its_raw_count_and_coverage),
                cmocka_unit_test(test_an_unknown_count_is_null_with_a_reason),
                cmocka_unit_test(test_a_cpu_where_the_event_has_no_place_is_left_out),
                cmocka_unit_test(test_cpus_are_summed_by_their_place),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
