/* Readings that the kernel's timers take, on a simulated machine of 256 CPUs. */
#include "daemon/count/timed.h"

#include "tests/unit/count/bench.h"
#include "tests/unit/count/counts.h"

#define PERIOD_NS (50 * NS_PER_MS)

enum {
        N_CPUS = 256,
        /* A software group, and one for each hardware event. */
        N_GROUPS = 3,
};

static void sleep_until(uint64_t time_ns)
{
        struct timespec time = { (time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S) };

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static uint64_t next_deadline_ns(void)
{
        return (monotonic_ns() / PERIOD_NS + 1) * PERIOD_NS;
}

/* Before anything is allocated, since a skip jumps past the cleanups. */
static void skip_without_timers(void)
{
        struct fake_kernel *fake = fake_kernel_new(&fake_no_pmu);
        unsigned life = read_timer_life(&fake->kernel);

        fake_kernel_free(fake);
        if (life == 0) {
                print_message("this kernel's release is one on which pmud uses no timers\n");
                skip();
        }
}

static void order_timers(struct counters *counters)
{
        struct timed_order *order = timed_order_new(counters);

        if (order) {
                timed_order_work(order);
                timed_order_finish(order, counters);
        }
}

/* Starts timers at one deadline after another, until all have one. Gives the first to replay. */
static uint64_t bench_start_timers(struct bench *bench)
{
        fake_kernel_write(bench->rig.fake, "/proc/sys/kernel/perf_event_max_sample_rate",
                          "10000000");
        bench_start(bench, "cs,faults,r1,r2");

        struct counters *counters = bench->counters;
        assert_true(timed_join(counters, 0, PERIOD_NS));
        while (timed_outlook(counters).covered_ns == 0) {
                order_timers(counters);

                /* A loaded machine would wake it too late. */
                uint64_t deadline_ns = next_deadline_ns();
                sleep_until(deadline_ns - 5 * NS_PER_MS);
                while (monotonic_ns() < deadline_ns)
                        continue;
                while (monotonic_ns() < deadline_ns + NS_PER_MS)
                        timed_start(counters, monotonic_ns());

                fake_kernel_fire_timers(bench->rig.fake, monotonic_ns());
                while (timed_replay(counters, monotonic_ns()))
                        continue;
                assert_int_equal(counters_read(counters), 0);
                /* After a long stall it begins again. */
                if (timed_check(counters, deadline_ns))
                        counters->timing.retry_ns = 0;
        }

        /* A read must not straddle the deadline whose records are wanted. */
        while (counters->read_ns / PERIOD_NS != counters->read_done_ns / PERIOD_NS)
                assert_int_equal(counters_read(counters), 0);

        uint64_t first_ns = (counters->read_ns / PERIOD_NS + 1) * PERIOD_NS;
        fake_kernel_fire_timers(bench->rig.fake, first_ns - 1);
        return first_ns;
}

static void bench_count_until(struct bench *bench, uint64_t deadline_ns, uint64_t value)
{
        bench_advance(bench, NULL, value, 10);
        fake_kernel_fire_timers(bench->rig.fake, deadline_ns + PERIOD_NS / 2);
}

static void assert_replays(struct bench *bench, uint64_t deadline_ns, uint64_t total)
{
        struct counters *counters = bench->counters;

        sleep_until(deadline_ns + PERIOD_NS / 2);
        assert_true(timed_replay(counters, deadline_ns));
        assert_in_range(counters->read_ns, deadline_ns, deadline_ns + read_timer_lag_ns(PERIOD_NS));

        accumulator_fold(&bench->accumulator, counters->readings, false);
        for (size_t i = 0; i < counters->n_events; i++)
                assert_count(result_sum(bench->result, bench->result->totals, i), total,
                             QUALITY_EXACT);
}

static void each_deadline_has_its_own_counts_without_a_read(void **state)
{
        skip_without_timers();
        BENCH(bench, fake_large);
        uint64_t first_ns = bench_start_timers(&bench), total = 0;
        size_t n_reads = bench.rig.fake->n_reads;

        for (uint64_t i = 0; i < 4; i++)
                bench_count_until(&bench, first_ns + i * PERIOD_NS, 100 + i);
        for (uint64_t i = 0; i < 4; i++)
                assert_replays(&bench, first_ns + i * PERIOD_NS, total += N_CPUS * (100 + i));
        assert_int_equal(bench.rig.fake->n_reads, n_reads);

        bench_advance(&bench, NULL, 7, 10);
        assert_count(bench_total(&bench, 3), total + N_CPUS * UINT64_C(7), QUALITY_EXACT);
        assert_int_equal(bench.rig.fake->n_reads, n_reads + (size_t)N_CPUS * N_GROUPS);
}

static void a_deadline_that_one_timer_misses_loses_no_count(void **state)
{
        skip_without_timers();
        BENCH(bench, fake_large);
        uint64_t first_ns = bench_start_timers(&bench);
        struct group *group = bench.counters->group_sets.group_sets[200]->groups[1];

        fake_event_find(bench.rig.fake, group->timer->fd)->due_ns += PERIOD_NS;
        bench_count_until(&bench, first_ns, 100);
        bench_count_until(&bench, first_ns + PERIOD_NS, 11);

        sleep_until(first_ns + PERIOD_NS / 2);
        assert_false(timed_replay(bench.counters, first_ns));
        assert_replays(&bench, first_ns + PERIOD_NS, N_CPUS * UINT64_C(111));
}

static void a_cpu_that_goes_offline_holds_up_no_other(void **state)
{
        skip_without_timers();
        BENCH(bench, fake_large);
        uint64_t first_ns = bench_start_timers(&bench);

        bench_advance(&bench, NULL, 5, 10);
        fake_kernel_set_online(bench.rig.fake, 9, false);
        bench_count_until(&bench, first_ns, 100);

        sleep_until(first_ns + PERIOD_NS / 2);
        assert_true(timed_replay(bench.counters, first_ns));
        accumulator_fold(&bench.accumulator, bench.counters->readings, false);
        assert_count(bench.result->totals[8], 105, QUALITY_EXACT);
        assert_count(bench.result->totals[9], 5, QUALITY_PARTIAL);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(each_deadline_has_its_own_counts_without_a_read),
                cmocka_unit_test(a_deadline_that_one_timer_misses_loses_no_count),
                cmocka_unit_test(a_cpu_that_goes_offline_holds_up_no_other),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
