/* The gate's statistics, on simulated machines. */
#include "client/pmuctl/diff/paired.h"

#include <math.h>

#include "tests/unit/unit.h"

enum {
        MAX_PAIRS = 600,
        N_TRIALS = 100,
};

#define LIMIT 0.03

struct machine {
        const char *name;
        /* All as fractions of a run's time. */
        double noise;
        double drift_step;
        double outlier_chance;
        double slow_mode_chance;
        double second_run_penalty;
};

static const struct machine machines[] = {
        { "quiet", 0.005 },
        { "drift", 0.02, .drift_step = 0.03 },
        { "outliers", 0.02, .outlier_chance = 0.15 },
        { "two modes", 0.01, .slow_mode_chance = 0.4 },
        { "order", 0.02, .second_run_penalty = 0.02 },
        { "everything", 0.02, 0.02, 0.1, 0.2, 0.01 },
};

struct trial {
        const struct machine *machine;
        uint64_t seed;
        double level;
        double changes[MAX_PAIRS];
        size_t n_pairs;
};

static double uniform(struct trial *trial)
{
        return ldexp((double)(random_next(&trial->seed) >> 11), -53);
}

static double normal(struct trial *trial)
{
        double radius = sqrt(-2 * log(1 - uniform(trial)));

        return radius * cos(2 * M_PI * uniform(trial));
}

static double run_time(struct trial *trial)
{
        const struct machine *machine = trial->machine;

        trial->level += machine->drift_step * normal(trial);
        double time = exp(trial->level + machine->noise * normal(trial));
        if (uniform(trial) < machine->outlier_chance)
                time *= 1 + 10 * uniform(trial);
        return uniform(trial) < machine->slow_mode_chance ? time * 1.3 : time;
}

static void add_pair(struct trial *trial, double change)
{
        double first = run_time(trial);
        double second = run_time(trial) * (1 + trial->machine->second_run_penalty);
        bool a_first = uniform(trial) < 0.5;

        trial->changes[trial->n_pairs++] = relative_change(
                a_first ? first : second, (a_first ? second : first) * (1 + change));
}

/* Looks after every pair. 1 is a failure, -1 a pass and 0 undecided. */
static int gate(const struct machine *machine, uint64_t seed, double change, size_t max_pairs)
{
        struct trial trial = { machine, seed };

        while (trial.n_pairs < max_pairs) {
                add_pair(&trial, change);

                struct estimate estimate =
                        paired_estimate(trial.changes, trial.n_pairs, STOPPING_SEQUENTIAL);
                if (estimate.low > LIMIT || estimate.high <= LIMIT)
                        return estimate.low > LIMIT ? 1 : -1;
        }
        return 0;
}

static void test_equal_programs_pass_and_six_percent_fail_on_every_machine(void **state)
{
        for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
                int n_passed = 0, n_alarms = 0, n_caught = 0;

                for (uint64_t seed = 0; seed < N_TRIALS; seed++) {
                        int equal = gate(&machines[i], seed, 0, MAX_PAIRS);

                        n_passed += equal < 0;
                        n_alarms += equal > 0;
                        n_caught += gate(&machines[i], N_TRIALS + seed, 0.06, MAX_PAIRS) > 0;
                }
                if (n_alarms > 2 || n_passed < 95 || n_caught < 95)
                        fail_msg("%s: %d alarms, %d passed, %d caught", machines[i].name, n_alarms,
                                 n_passed, n_caught);
        }
}

/* At the limit itself, either verdict says more than is known. Fixed intervals would give 30%. */
static void test_looking_after_every_pair_keeps_the_risk_within_five_percent(void **state)
{
        int n_verdicts = 0;

        for (uint64_t seed = 0; seed < 400; seed++)
                n_verdicts += gate(&machines[seed % ARRAY_SIZE(machines)], seed, LIMIT, 100) != 0;
        assert_in_range(n_verdicts, 1, 20);
}

static void test_a_fixed_number_of_pairs_holds_the_truth_95_times_in_100(void **state)
{
        static const size_t sizes[] = { 2, 3, 5, 6, 10, 17, 50 };

        for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
                int n_missed = 0;

                for (uint64_t seed = 0; seed < 1000; seed++) {
                        struct trial trial = { &machines[sizes[i] < 6 ? 1 : 5], seed };

                        while (trial.n_pairs < sizes[i])
                                add_pair(&trial, 0.06);

                        struct estimate estimate =
                                paired_estimate(trial.changes, trial.n_pairs, STOPPING_FIXED);
                        n_missed += !(estimate.low <= 0.06 && 0.06 <= estimate.high);
                }
                assert_in_range(n_missed, 5, 65);
        }
}

static struct estimate of_ranks(size_t n, enum stopping stopping)
{
        double ranks[100];

        for (size_t i = 0; i < n; i++)
                ranks[i] = (double)(n - i);
        return paired_estimate(ranks, n, stopping);
}

static void test_the_bounds_are_the_ranks_of_the_sign_tests_table(void **state)
{
        static const size_t table[][3] = {
                { 6, 1, 6 }, { 10, 2, 9 }, { 20, 6, 15 }, { 100, 40, 61 }
        };

        for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
                struct estimate estimate = of_ranks(table[i][0], STOPPING_FIXED);

                assert_true(estimate.low == (double)table[i][1]);
                assert_true(estimate.high == (double)table[i][2]);
        }
        assert_true(isnan(of_ranks(1, STOPPING_FIXED).low));
        assert_true(isnan(of_ranks(MIN_SEQUENTIAL_PAIRS - 1, STOPPING_SEQUENTIAL).low));
        assert_true(of_ranks(MIN_SEQUENTIAL_PAIRS, STOPPING_SEQUENTIAL).low == 1);
}

static void test_a_change_from_zero_is_infinite_and_none_is_zero(void **state)
{
        double changes[] = { relative_change(0, 5), relative_change(0, 0), relative_change(0, 1) };

        assert_true(median_of(changes, ARRAY_SIZE(changes)) == INFINITY && changes[0] == 0);
        assert_true(relative_change(-4, -2) == 0.5);
        assert_true(isnan(paired_estimate(NULL, 0, STOPPING_FIXED).median));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_equal_programs_pass_and_six_percent_fail_on_every_machine),
                cmocka_unit_test(test_looking_after_every_pair_keeps_the_risk_within_five_percent),
                cmocka_unit_test(test_a_fixed_number_of_pairs_holds_the_truth_95_times_in_100),
                cmocka_unit_test(test_the_bounds_are_the_ranks_of_the_sign_tests_table),
                cmocka_unit_test(test_a_change_from_zero_is_infinite_and_none_is_zero),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
