/* Made-up rates, with and without a spike. */
#include "daemon/spikes/rates.h"
#include "tests/unit/unit.h"

enum {
        N_STEPS = 600,
        SPIKE_STEPS = 17,
};

static struct span seconds(uint64_t from, uint64_t to)
{
        return (struct span){ from * NS_PER_S, to * NS_PER_S };
}

/* Within half of the usual rate on either side, and in the spike twenty times that rate more. */
static void fill(struct rates *rates, uint64_t *seed, uint64_t usual, struct span spike)
{
        for (uint64_t i = 0; i < N_STEPS; i++) {
                struct span step = seconds(i, i + 1);
                uint64_t value = usual / 2 + random_below(seed, usual) +
                                 (span_overlap_ns(step, spike) > 0 ? 20 * usual : 0);

                assert_int_equal(rates_add(rates, step, &(struct count){ value, value }), 0);
        }
}

static void a_spike_is_found_to_the_step_and_noise_is_none(void **state)
{
        CLEANUP(result_free) struct result *run = result_new(1, NULL, 1);

        for (uint64_t round = 0, seed = 1; round < 100; round++) {
                CLEANUP(rates_clear) struct rates quiet = { run }, spiked = { run };
                uint64_t usual = UINT64_C(100) << random_below(&seed, 24),
                         start = 100 + random_below(&seed, 400);
                struct span sides[N_SIDES] = { seconds(0, start),
                                               seconds(start, start + SPIKE_STEPS) };
                struct movement movement;
                struct span found[3];

                fill(&quiet, &seed, usual, (struct span){ 0 });
                assert_int_equal(rates_find_spikes(&quiet, found, ARRAY_SIZE(found)), 0);
                assert_int_equal(rates_compare(&quiet, 0, sides, &movement), 0);
                assert_true(movement.strength == 0);

                fill(&spiked, &seed, usual, sides[SIDE_DURING]);
                assert_int_equal(rates_find_spikes(&spiked, found, ARRAY_SIZE(found)), 1);
                assert_memory_equal(&found[0], &sides[SIDE_DURING], sizeof(*found));
                assert_int_equal(rates_compare(&spiked, 0, sides, &movement), 0);
                assert_true(movement.strength > 0);
        }
}

static void a_pause_is_no_fall(void **state)
{
        CLEANUP(result_free) struct result *run = result_new(1, NULL, 1);
        CLEANUP(rates_clear) struct rates rates = { run };
        struct span sides[N_SIDES] = { seconds(0, 10), seconds(10, 30) };
        struct movement movement;

        result_add_gap(run, &(struct gap){ 16 * NS_PER_S, 30 * NS_PER_S, GAP_PAUSED });
        rates_add(&rates, seconds(0, 10), &(struct count){ 10000 });
        rates_add(&rates, seconds(10, 20), &(struct count){ 6000, .quality = QUALITY_PARTIAL });
        rates_add(&rates, seconds(20, 30), &(struct count){ 0, .quality = QUALITY_PARTIAL });
        assert_int_equal(rates_compare(&rates, 0, sides, &movement), 0);
        assert_float_equal(movement.rates[SIDE_DURING], 1000, 0.01);
        assert_true(movement.strength == 0);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(a_spike_is_found_to_the_step_and_noise_is_none),
                cmocka_unit_test(a_pause_is_no_fall),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
