#include <math.h>

#include "daemon/metrics/formula.h"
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

        return row < 0 ? metric_over_all(&metric, &span)
                       : metric_over_row(&metric, &span, (size_t)row);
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

static void test_a_damaged_stored_formula_gives_no_value(void **state)
{
        static const char *const formulas[] = { "[3]", "[cycles]", "[-1]", "[0] +" };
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
                { "cycles / 2", "an [event]" },
                { "[a] [b]", "an operator is missing at byte 5" },
                { "[a", "']'" },
                { "[ ]", "an event is missing" },
                { "([a]", "')'" },
                { "min([a])", "','" },
                { "((((((((((((((((((((((((((((((((1", "too deeply" },
                { "[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]+[a]",
                  "too many events" },
        };
        struct formula_events events;
        struct error err = { 0 };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                assert_true(formula_find_events(&events, cases[i][0], &err) < 0);
                assert_contains(err.message, cases[i][1]);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_arithmetic_follows_the_usual_rules),
                cmocka_unit_test(test_division_by_zero_is_unknown_wherever_it_stands),
                cmocka_unit_test(test_a_metric_is_as_good_as_its_worst_input),
                cmocka_unit_test(test_a_damaged_stored_formula_gives_no_value),
                cmocka_unit_test(test_bad_formulas_name_their_fault),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
