#include <math.h>

#include "daemon/metrics/value.h"
#include "tests/unit/unit.h"

/* Three events on two rows, over two seconds. The last is an uncore event in units of 0.25. */
struct sample {
        struct result_event events[3];
        struct count grid[3][2];
};

static struct sample sample_new(void)
{
        return (struct sample){
                .events = { { .scale = 1 }, { .scale = 1 }, { .scale = 0.25 } },
                .grid = { { { 30 }, { 10 } }, { { 10 }, { 0 } }, { { 80 }, COUNT_EMPTY } },
        };
}

/* A row of -1 is all rows. */
static struct metric_value evaluate(struct sample *sample, const char *formula, int row)
{
        struct result layout = { .events = sample->events, .n_events = 3 };
        struct metric_span span = { &layout, (struct count *)sample->grid, 2, 2 * NS_PER_S };
        CLEANUP(free) char *text = strdup(formula);
        struct metric metric = { .formula = text };
        CLEANUP(metric_evaluator_clear)
        struct metric_evaluator evaluator = metric_evaluator_for(&metric);

        return metric_evaluate(&evaluator, &span, row < 0 ? ALL_ROWS : (size_t)row);
}

static void test_arithmetic_follows_the_usual_rules(void **state)
{
        static const struct {
                const char *formula;
                double value;
        } cases[] = {
                { "[0] / [1]", 4 },
                { "2 + 3 * [1]", 32 },
                { "(2 + 3) * [1]", 50 },
                { "[0] - [1] - 5", 25 },
                { "[0]/[1]/8", 0.5 },
                { "-[1] * -1.5e1", 150 },
                { "min([0], [1]) + max(1, 2)", 12 },
                { "[2] / seconds", 10 },
                { "[2] / duration_time", 10 },
                { "d_ratio([0], [1]) + d_ratio([0], 0)", 4 },
                { "[0] % 7.9", 5 },
                { ".5 * [1]", 5 },
                { "1 if [0] > [1] else 2", 1 },
                { "1 if [0] < [1] else 2 if 0 else 3", 3 },
                { "1 + 1 if 1 + 1 > 3 else 1 + 2", 3 },
                { "1 / 0 if 0 else 7", 7 },
                { "1 | 1 ^ 1", 1 },
                { "1 ^ 1 & 0", 1 },
                { "2 > 1 & 3 >= 3 & 1 != 2 & 2 <= 2 & 5 == 5", 1 },
                { "[0] / [1]; $0 * $0; $1 - $0", 12 },
        };
        struct sample sample = sample_new();

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct metric_value value = evaluate(&sample, cases[i].formula, -1);

                if (value.value != cases[i].value)
                        fail_msg("%s is %g", cases[i].formula, value.value);
                assert_int_equal(value.quality, QUALITY_EXACT);
        }
}

static void test_division_by_zero_is_unknown_wherever_it_stands(void **state)
{
        static const char *const formulas[] = {
                "[0] / [1]",         "1 / ([0] / [1])",    "0 * ([0] / [1])",
                "min(1, [0] / [1])", "[0] / (1e308 * 10)",
        };
        struct sample sample = sample_new();

        for (size_t i = 0; i < ARRAY_SIZE(formulas); i++)
                assert_true(isnan(evaluate(&sample, formulas[i], 1).value));
        assert_true(evaluate(&sample, formulas[0], 0).value == 3);
}

static void test_a_metric_is_as_good_as_its_worst_input(void **state)
{
        struct sample sample = sample_new();
        char reason[] = "no such counter";

        sample.grid[0][0].quality = QUALITY_SCALED;
        sample.grid[1][1].quality = QUALITY_PARTIAL;
        assert_int_equal(evaluate(&sample, "[0] / [1]", 0).quality, QUALITY_SCALED);
        assert_int_equal(evaluate(&sample, "[0] / [1]", -1).quality, QUALITY_PARTIAL);
        assert_int_equal(evaluate(&sample, "[2]", -1).quality, QUALITY_EXACT);
        assert_int_equal(evaluate(&sample, "[0] + [2]", 1).quality, QUALITY_ABSENT);

        sample.grid[2][0].quality = QUALITY_UNSUPPORTED;
        sample.events[2].reason = reason;
        struct metric_value value = evaluate(&sample, "max([0], [2])", -1);
        assert_true(isnan(value.value));
        assert_int_equal(value.quality, QUALITY_UNSUPPORTED);
        assert_string_equal(value.reason, reason);
}

static void test_a_threshold_is_unknown_only_where_it_matters(void **state)
{
        struct sample sample = sample_new();

        sample.grid[2][0].quality = QUALITY_NOT_COUNTED;
        assert_true(isnan(evaluate(&sample, "[0]", 0).is_over_threshold));
        assert_true(evaluate(&sample, "[0]; 100 * $0 ~ $0 > 20", 0).is_over_threshold == 1);
        assert_true(evaluate(&sample, "[0]; 100 * $0 ~ $0 > 20", 1).is_over_threshold == 0);
        assert_true(evaluate(&sample, "[0] ~ [0] > 50 & [2] > 1", 0).is_over_threshold == 0);

        struct metric_value value = evaluate(&sample, "[0] ~ [0] > 20 & [2] > 1", 0);
        assert_true(value.value == 30 && isnan(value.is_over_threshold));
        assert_int_equal(value.quality, QUALITY_EXACT);
}

static void test_a_damaged_stored_formula_gives_no_value(void **state)
{
        static const char *const formulas[] = {
                "[3]", "[cycles]", "[-1]", "[0] +", "$0", "cycles"
        };
        struct sample sample = sample_new();

        for (size_t i = 0; i < ARRAY_SIZE(formulas); i++) {
                struct metric_value value = evaluate(&sample, formulas[i], -1);

                assert_true(isnan(value.value));
                assert_contains(value.reason, "stored formula");
        }
}

static void test_bad_formulas_name_their_fault(void **state)
{
        static const char *const cases[][2] = {
                { "", "is missing at byte 1" },
                { "* 2", "an [event]" },
                { "a if b", "'else'" },
                { "has_event()", "a name is missing" },
                { "a; $0", "an operator is missing" },
                { "[a] [b]", "an operator is missing at byte 5" },
                { "[a", "']'" },
                { "[ ]", "an event is missing" },
                { "([a]", "')'" },
                { "min([a])", "','" },
                { "((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((1",
                  "too deeply" },
        };
        struct formula formula = { 0 };
        struct error err = { 0 };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                assert_true(formula_parse(&formula, cases[i][0], &err) < 0);
                assert_contains(err.message, cases[i][1]);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_arithmetic_follows_the_usual_rules),
                cmocka_unit_test(test_division_by_zero_is_unknown_wherever_it_stands),
                cmocka_unit_test(test_a_metric_is_as_good_as_its_worst_input),
                cmocka_unit_test(test_a_threshold_is_unknown_only_where_it_matters),
                cmocka_unit_test(test_a_damaged_stored_formula_gives_no_value),
                cmocka_unit_test(test_bad_formulas_name_their_fault),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
