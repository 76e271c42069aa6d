#include "daemon/run/accumulator.h"
#include "tests/unit/count/counts.h"

/* An accumulator of one cell, and the reading that feeds it. */
struct meter {
        struct accumulator accumulator;
        struct count total;
        struct reading reading;
};

static void meter_cleanup(struct meter *meter)
{
        accumulator_clear(&meter->accumulator);
}

#define METER(name)                                                                                \
        CLEANUP(meter) struct meter name = { .total = COUNT_EMPTY };                               \
        assert_int_equal(accumulator_init(&(name).accumulator, &(name).total, 1), 0)

static struct count meter_take(struct meter *meter)
{
        struct count interval = meter->accumulator.interval[0];

        accumulator_restart(&meter->accumulator, meter->accumulator.interval);
        return interval;
}

static void meter_count(struct meter *meter, uint64_t raw, uint64_t enabled_ms, uint64_t running_ms)
{
        meter->reading.raw += raw;
        meter->reading.enabled_ns += enabled_ms * NS_PER_MS;
        meter->reading.running_ns += running_ms * NS_PER_MS;
}

static struct count meter_drain(struct meter *meter, uint64_t raw, uint64_t enabled_ms,
                                uint64_t running_ms)
{
        meter_count(meter, raw, enabled_ms, running_ms);
        accumulator_fold(&meter->accumulator, &meter->reading, false);
        return meter_take(meter);
}

static void a_run_counts_from_its_own_baseline(void **state)
{
        METER(meter);

        meter_count(&meter, 5000, 70, 30);
        accumulator_rebase(&meter.accumulator, &meter.reading);
        assert_count(meter_drain(&meter, 42, 10, 10), 42, QUALITY_EXACT);
        assert_count(meter.total, 42, QUALITY_EXACT);
}

static void a_target_that_never_ran_is_an_exact_zero(void **state)
{
        METER(meter);

        assert_count(meter_drain(&meter, 0, 0, 0), 0, QUALITY_EXACT);
        assert_count(meter.total, 0, QUALITY_EXACT);
}

static void an_event_that_never_got_a_counter_is_not_zero(void **state)
{
        METER(meter);

        meter_drain(&meter, 0, 0, 0);
        meter_drain(&meter, 0, 10, 0);
        meter_drain(&meter, 0, 0, 0);
        assert_int_equal(meter.total.quality, QUALITY_NOT_COUNTED);
}

static void time_without_a_counter_carries_into_the_next_interval(void **state)
{
        METER(meter);

        assert_count(meter_drain(&meter, 100, 10, 5), 200, QUALITY_SCALED);
        assert_count(meter_drain(&meter, 0, 10, 0), 0, QUALITY_NOT_COUNTED);
        assert_count(meter_drain(&meter, 300, 10, 10), 600, QUALITY_SCALED);
        assert_count(meter.total, 800, QUALITY_SCALED);
        assert_int_equal(meter.total.raw, 400);
}

static void time_that_is_still_carried_at_the_end_counts_at_the_average_rate(void **state)
{
        METER(meter);

        meter_drain(&meter, 1000, 100, 100);
        meter_drain(&meter, 0, 150, 0);
        meter_count(&meter, 0, 50, 0);
        accumulator_fold(&meter.accumulator, &meter.reading, true);
        assert_count(meter_take(&meter), 2000, QUALITY_SCALED);
        assert_count(meter.total, 3000, QUALITY_SCALED);
}

static void time_that_is_carried_at_a_mark_stays_in_its_phase(void **state)
{
        METER(meter);

        meter_drain(&meter, 1000, 100, 100);
        meter_drain(&meter, 0, 200, 0);
        accumulator_settle_phase(&meter.accumulator);
        assert_count(meter.accumulator.phase[0], 3000, QUALITY_SCALED);

        accumulator_restart(&meter.accumulator, meter.accumulator.phase);
        meter_drain(&meter, 7, 100, 100);
        assert_count(meter.accumulator.phase[0], 7, QUALITY_EXACT);
        assert_count(meter.total, 3007, QUALITY_SCALED);
}

static void a_sliver_of_running_time_does_not_speak_for_a_long_wait(void **state)
{
        METER(meter);

        meter_drain(&meter, 100000, 100, 100);
        meter.reading.running_ns += NS_PER_US;
        assert_in_range(meter_drain(&meter, 50, 200, 0).value, 200000, 200200);
}

static void large_counts_scale_without_overflow(void **state)
{
        METER(meter);

        assert_count(meter_drain(&meter, UINT64_C(1) << 60, 4000000, 1000000), UINT64_C(1) << 62,
                     QUALITY_SCALED);
}

static void a_gap_is_partial_and_is_not_extrapolated(void **state)
{
        METER(meter);

        meter_drain(&meter, 100, 10, 10);
        accumulator_skip(&meter.accumulator);
        assert_count(meter_take(&meter), 0, QUALITY_NOT_COUNTED);
        assert_count(meter_drain(&meter, 100, 10, 10), 100, QUALITY_EXACT);

        meter.reading.missed_ns += 5 * NS_PER_MS;
        assert_count(meter_drain(&meter, 50, 5, 5), 50, QUALITY_PARTIAL);
        assert_count(meter.total, 250, QUALITY_PARTIAL);
}

static void a_cpu_that_was_not_counted_makes_the_sum_partial(void **state)
{
        struct count cpus[] = {
                { 7, 7, 10, 10, QUALITY_EXACT },
                COUNT_EMPTY,
                { 0, 0, 10, 0, QUALITY_NOT_COUNTED },
        };

        assert_count(count_combine(cpus, 2), 7, QUALITY_EXACT);
        assert_count(count_combine(cpus, 3), 7, QUALITY_PARTIAL);
        assert_count(count_combine(cpus + 1, 1), 0, QUALITY_NOT_COUNTED);
}

static void intervals_sum_to_a_total_that_never_falls(void **state)
{
        for (uint64_t seed = 1, round = 0; round < 200; round++) {
                uint64_t sum = 0, before = 0;
                METER(meter);

                for (int step = 0; step < 100; step++) {
                        uint64_t enabled_ms = random_below(&seed, 4);
                        uint64_t running_ms = random_below(&seed, enabled_ms + 1);

                        meter_count(&meter, running_ms * random_below(&seed, 1000), enabled_ms,
                                    running_ms);
                        accumulator_fold(&meter.accumulator, &meter.reading, step == 99);
                        if (step == 99 || random_below(&seed, 3) == 0)
                                sum += meter_take(&meter).value;
                        assert_true(meter.total.value >= MAX(before, meter.total.raw));
                        before = meter.total.value;
                }
                assert_int_equal(sum, meter.total.value);
                assert_int_equal(meter.accumulator.phase[0].value, meter.total.value);
        }
}

static void a_restored_accumulator_goes_on_where_it_was(void **state)
{
        CLEANUP(buffer_clear) struct buffer saved = { 0 };
        METER(meter);
        METER(heir);

        meter_count(&meter, 100, 10, 5);
        accumulator_fold(&meter.accumulator, &meter.reading, false);
        meter_count(&meter, 0, 10, 0);
        accumulator_fold(&meter.accumulator, &meter.reading, false);
        accumulator_save(&meter.accumulator, &saved);

        struct cursor in = { (const uint8_t *)saved.data, saved.size };
        accumulator_restore(&heir.accumulator, &in);
        heir.total = meter.total;
        heir.reading = meter.reading;
        assert_false(in.failed || in.size > 0);
        assert_count(meter_drain(&heir, 300, 10, 10), 800, QUALITY_SCALED);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(a_run_counts_from_its_own_baseline),
                cmocka_unit_test(a_target_that_never_ran_is_an_exact_zero),
                cmocka_unit_test(an_event_that_never_got_a_counter_is_not_zero),
                cmocka_unit_test(time_without_a_counter_carries_into_the_next_interval),
                cmocka_unit_test(time_that_is_still_carried_at_the_end_counts_at_the_average_rate),
                cmocka_unit_test(time_that_is_carried_at_a_mark_stays_in_its_phase),
                cmocka_unit_test(a_sliver_of_running_time_does_not_speak_for_a_long_wait),
                cmocka_unit_test(large_counts_scale_without_overflow),
                cmocka_unit_test(a_gap_is_partial_and_is_not_extrapolated),
                cmocka_unit_test(a_cpu_that_was_not_counted_makes_the_sum_partial),
                cmocka_unit_test(intervals_sum_to_a_total_that_never_falls),
                cmocka_unit_test(a_restored_accumulator_goes_on_where_it_was),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
