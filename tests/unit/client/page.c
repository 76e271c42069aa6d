/* The arithmetic of reads without a system call, on pages prepared as the kernel fills them. */
#include "client/lib/self/page.h"

#include "tests/unit/unit.h"

static struct perf_event_mmap_page page;

static uint64_t mocked_counter(uint32_t number)
{
        assert_int_equal(number, page.index - 1);
        return mock();
}

static uint64_t mocked_clock(void)
{
        return mock();
}

static uint64_t width_mask(unsigned width)
{
        return UINT64_MAX >> (64 - width);
}

/* The kernel starts a counter at minus `left`, and publishes what makes that come to `count`. */
static void page_schedule(unsigned width, uint64_t count, uint64_t left)
{
        page = (struct perf_event_mmap_page){ .lock = page.lock + 2,
                                              .index = 3,
                                              .offset = (int64_t)(count + left),
                                              .cap_user_rdpmc = 1,
                                              .pmc_width = (uint16_t)width };
}

static uint64_t page_raw_at(uint64_t counter)
{
        struct page_reading reading = { 0 };

        will_return(mocked_counter, counter);
        assert_true(page_read(&page, mocked_counter, NULL, &reading));
        return reading.raw;
}

static void test_a_count_is_right_on_both_sides_of_the_wrap(void **state)
{
        static const unsigned widths[] = { 32, 40, 48, 64 };
        uint64_t seed = 1;

        for (int i = 0; i < 4000; i++) {
                unsigned width = widths[i % ARRAY_SIZE(widths)];
                uint64_t half = width_mask(MIN(width, 60)) / 2;
                uint64_t count = random_below(&seed, UINT64_C(1) << 60);
                uint64_t left = 1 + random_below(&seed, half);
                uint64_t runs[] = { 0, left - 1, left, left + 1, random_below(&seed, left + half) };

                page_schedule(width, count, left);
                for (size_t k = 0; k < ARRAY_SIZE(runs); k++)
                        assert_int_equal(page_raw_at((runs[k] - left) & width_mask(width)),
                                         count + runs[k]);
        }
}

static void test_bits_above_the_width_are_ignored(void **state)
{
        page_schedule(32, 1000, 10);
        assert_int_equal(page_raw_at(UINT64_C(0x700000005)), 1015);
}

static void test_an_offset_that_was_not_sign_extended_is_not_used(void **state)
{
        uint64_t counter = UINT64_C(0x800000000001) + 500;
        struct page_reading reading;

        page_schedule(48, 0, 0);
        page.offset = 500 - (int64_t)counter;
        will_return(mocked_counter, counter + 20);
        assert_false(page_read(&page, mocked_counter, NULL, &reading));
}

static uint64_t counter_moved_meanwhile(uint32_t number)
{
        if (number == 0x40000001)
                return -UINT64_C(90) & width_mask(48);

        /* The thread comes back on a fixed counter, and has read another event's value. */
        page_schedule(48, 7000, 100);
        page.index = 0x40000002;
        return 123456789;
}

static void test_a_read_that_the_kernel_interrupts_is_repeated(void **state)
{
        struct page_reading reading;

        page_schedule(48, 5000, 1000);
        assert_true(page_read(&page, counter_moved_meanwhile, NULL, &reading));
        assert_int_equal(reading.raw, 7010);
}

static void test_no_counter_is_touched_without_an_index(void **state)
{
        struct page_reading reading;

        page_schedule(48, 1, 1);
        page.index = 0;
        assert_false(page_read(&page, mocked_counter, mocked_clock, &reading));
}

static struct page_reading page_times_at(uint64_t cycles)
{
        struct page_reading reading;

        page.time_enabled = 9000;
        page.time_running = 4000;
        if (page.cap_user_time)
                will_return(mocked_clock, cycles);
        will_return(mocked_counter, 0);
        assert_true(page_read(&page, mocked_counter, mocked_clock, &reading));
        return reading;
}

static void test_times_advance_by_the_clock_without_overflow(void **state)
{
        /* A year at 4 GHz, which times the multiplier does not fit in 64 bits. */
        uint64_t then = UINT64_C(4) * 365 * 86400 * NS_PER_S;

        page_schedule(48, 0, 0);
        assert_false(page_times_at(0).timed);
        assert_int_equal(page_times_at(0).enabled_ns, 9000);

        page.cap_user_time = 1;
        page.time_shift = 31;
        page.time_mult = 1 << 29;
        page.time_offset = -(then / 4);
        struct page_reading reading = page_times_at(then + 2000);
        assert_true(reading.timed);
        assert_int_equal(reading.enabled_ns, 9500);
        assert_int_equal(reading.running_ns, 4500);
}

static void test_times_advance_across_the_wrap_of_a_short_clock(void **state)
{
        page_schedule(32, 0, 0);
        page.cap_user_time = page.cap_user_time_short = 1;
        page.time_shift = 4;
        page.time_mult = 10 << 4;
        page.time_mask = width_mask(56);
        page.time_cycles = page.time_mask - 9;
        page.time_offset = -(page.time_cycles * 10);
        assert_int_equal(page_times_at(20).running_ns, 4300);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_count_is_right_on_both_sides_of_the_wrap),
                cmocka_unit_test(test_bits_above_the_width_are_ignored),
                cmocka_unit_test(test_an_offset_that_was_not_sign_extended_is_not_used),
                cmocka_unit_test(test_a_read_that_the_kernel_interrupts_is_repeated),
                cmocka_unit_test(test_no_counter_is_touched_without_an_index),
                cmocka_unit_test(test_times_advance_by_the_clock_without_overflow),
                cmocka_unit_test(test_times_advance_across_the_wrap_of_a_short_clock),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
