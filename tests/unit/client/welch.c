#include "client/pmuctl/diff/paired.h"
#include "tests/unit/unit.h"

static void test_bounds_match_the_table_of_students_t(void **state)
{
        static const double table[][3] = {
                { 0.95, 1, 12.7062 },  { 0.95, 2, 4.3027 },   { 0.95, 3, 3.1824 },
                { 0.95, 5, 2.5706 },   { 0.95, 10, 2.2281 },  { 0.95, 30, 2.0423 },
                { 0.95, 100, 1.9840 }, { 0.95, 1e6, 1.9600 }, { 0.99, 1, 63.6567 },
                { 0.99, 10, 3.1693 },
        };

        for (size_t i = 0; i < ARRAY_SIZE(table); i++)
                assert_true(fabs(student_bound(table[i][0], table[i][1]) - table[i][2]) < 1e-4);
}

static void test_one_value_has_no_interval_and_equal_ones_an_empty_one(void **state)
{
        struct spread one = { 0 }, equal = { 0 }, pair = { 0 };

        spread_add(&one, 5);
        for (int i = 0; i < 2; i++) {
                spread_add(&equal, 5);
                spread_add(&pair, 1e15 + 2 * i);
        }
        assert_true(isnan(welch_margin(&one, &pair)));
        assert_true(welch_margin(&equal, &equal) == 0);
        assert_true(fabs(welch_margin(&equal, &pair) - 12.7062) < 1e-4);
}

static struct spread normal_sample(uint64_t *seed, size_t n, double deviation)
{
        struct spread spread = { 0 };

        for (size_t i = 0; i < n; i++) {
                double radius = sqrt(-2 * log(1 - ldexp((double)(random_next(seed) >> 11), -53)));
                double angle = 2 * M_PI * ldexp((double)random_next(seed), -64);

                spread_add(&spread, deviation * radius * cos(angle));
        }
        return spread;
}

static void test_one_in_twenty_unchanged_means_is_taken_for_a_change(void **state)
{
        uint64_t seed = 1;
        int n_alarms = 0;

        for (int i = 0; i < 2000; i++) {
                struct spread a = normal_sample(&seed, 5, 10), b = normal_sample(&seed, 20, 1);

                n_alarms += fabs(b.mean - a.mean) > welch_margin(&a, &b);
        }
        assert_in_range(n_alarms, 70, 130);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_bounds_match_the_table_of_students_t),
                cmocka_unit_test(test_one_value_has_no_interval_and_equal_ones_an_empty_one),
                cmocka_unit_test(test_one_in_twenty_unchanged_means_is_taken_for_a_change),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
