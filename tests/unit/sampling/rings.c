#include "tests/unit/sampling/sampled.h"

struct seen {

        size_t n_samples;
        /* By CPU. */
        const char *pmus[256];
        size_t n_mappings;
        size_t n_samples_before_loss;
        bool has_lost;
};

/* A sample's PC is its place in the order in which the test took them. */
static void on_record(void *context, const struct ring_record *record, struct stream *stream)
{
        struct seen *seen = context;

        if (record->kind == RING_LOST && !stream && !seen->has_lost) {
                seen->has_lost = true;
                seen->n_samples_before_loss = seen->n_samples;
        }
        seen->n_mappings += record->kind == RING_MAPPING;
        if (record->kind != RING_SAMPLE)
                return;

        assert_int_equal(record->sample.pc, ++seen->n_samples);
        assert_int_equal(stream->cpu, record->tid - TASK);
        seen->pmus[stream->cpu] = stream->attrs->pmu->name;
}

static struct fake_task task_on(int cpu)
{
        return (struct fake_task){ cpu, TASK, TASK + cpu };
}

static void sample(struct bench *bench, int cpu, uint64_t pc)
{
        fake_task_sample(bench->rig.fake, task_on(cpu), &pc, 1);
}

static struct rings *start(struct bench *bench)
{
        struct rings *rings = bench_plan_sampling(bench, "cycles");

        assert_int_equal(rings_follow(rings, NULL, &bench->rig.err), 0);
        assert_int_equal(bench_open_sampling(bench), 0);
        return rings;
}

static void samples_of_256_cpus_come_in_time_order(void **state)
{
        BENCH(bench, fake_large);
        struct rings *rings = start(&bench);
        struct seen seen = { 0 };
        uint64_t seed = 1;

        for (uint64_t pc = 1; pc <= 5000; pc++) {
                sample(&bench, (int)random_below(&seed, 256), pc);
                if (pc % 1000 == 0)
                        rings_drain(rings, on_record, &seen);
        }
        assert_int_equal(seen.n_samples, 5000);
        assert_non_null(seen.pmus[255]);
}

static void a_task_is_sampled_by_the_pmu_of_each_core_that_it_visits(void **state)
{
        BENCH(bench, fake_hybrid);
        struct seen seen = { 0 };

        bench.config.target = (struct target){ .kind = TARGET_PID, .children = true };
        struct rings *rings = bench_plan_sampling(&bench, "cycles");
        assert_int_equal(bench_open_sampling(&bench), 0);
        for (int cpu = 0; cpu < 8; cpu++) {
                if (cpu > 0)
                        fake_task_fork(bench.rig.fake, task_on(0), task_on(cpu));
                sample(&bench, cpu, cpu + 1);
                fake_task_sample(bench.rig.fake, (struct fake_task){ cpu, 7, 7 }, &(uint64_t){ 99 },
                                 1);
        }
        rings_drain(rings, on_record, &seen);

        assert_int_equal(seen.n_samples, 8);
        for (int cpu = 0; cpu < 8; cpu++)
                assert_string_equal(seen.pmus[cpu], cpu < 4 ? "cpu_core" : "cpu_atom");
}

static void a_half_full_ring_wakes_its_reader(void **state)
{
        BENCH(bench, fake_intel);
        struct rings *rings = start(&bench);
        uint64_t deadline_ns = monotonic_ns() + 60 * NS_PER_S;

        for (uint64_t pc = 1; pc < bench.plan->ring_bytes / 100; pc++)
                sample(&bench, 2, pc);
        assert_true(rings_wait(rings, deadline_ns));
        assert_true(monotonic_ns() < deadline_ns);
        rings_interrupt(rings);
        assert_false(rings_wait(rings, deadline_ns));
}

static void a_long_wait_outlasts_the_wake_up_of_a_ring_that_has_been_read(void **state)
{
        BENCH(bench, fake_intel);
        struct rings *rings = start(&bench);
        struct seen seen = { 0 };
        uint64_t pc = 1, n_samples = bench.plan->ring_bytes / 100;

        while (pc < n_samples)
                sample(&bench, 2, pc++);
        rings_drain(rings, on_record, &seen);
        uint64_t deadline_ns = monotonic_ns() + 20 * NS_PER_MS;
        assert_true(rings_wait_long(rings, deadline_ns));
        assert_true(monotonic_ns() >= deadline_ns);

        while (pc < 2 * n_samples)
                sample(&bench, 2, pc++);
        deadline_ns = monotonic_ns() + 60 * NS_PER_S;
        assert_true(rings_wait_long(rings, deadline_ns));
        assert_true(monotonic_ns() < deadline_ns);
}

static void a_loss_of_mappings_is_told_before_any_later_sample(void **state)
{
        BENCH(bench, fake_intel);
        struct rings *rings = start(&bench);
        struct seen seen = { 0 };

        sample(&bench, 1, 1);
        for (int i = 0; i < 3000; i++)
                fake_task_map(bench.rig.fake, task_on(0), 0x1000, 0x1000, "/bin/true");
        sample(&bench, 1, 2);
        rings_drain(rings, on_record, &seen);

        assert_in_range(seen.n_mappings, 1000, 2999);
        assert_true(seen.has_lost);
        assert_int_equal(seen.n_samples_before_loss, 1);
        assert_int_equal(seen.n_samples, 2);
}

static void a_cpu_that_stays_online_is_followed_once(void **state)
{
        BENCH(bench, fake_intel);
        struct rings *rings = start(&bench);
        struct seen seen = { 0 };

        rings_follow_hotplug(rings);
        fake_task_map(bench.rig.fake, task_on(0), 0x1000, 0x1000, "/bin/true");
        rings_drain(rings, on_record, &seen);

        assert_int_equal(seen.n_mappings, 1);
        assert_false(seen.has_lost);
}

static void a_cpu_whose_group_is_opened_again_is_followed_anew(void **state)
{
        BENCH(bench, fake_intel);
        struct rings *rings = start(&bench);
        const struct group_attrs *attrs = &bench.plan->attrs[0];
        struct seen seen = { 0 };

        for (int cpu = 0; cpu < 2; cpu++) {
                /* The first goes offline for it, and the second does not. */
                if (cpu == 0) {
                        fake_kernel_set_online(bench.rig.fake, cpu, false);
                        fake_kernel_set_online(bench.rig.fake, cpu, true);
                }
                assert_int_equal(rings_open_sampled(rings, &attrs->members[0].attr, attrs,
                                                    (struct place){ cpu, -1, -1 }, &bench.rig.err),
                                 0);
                rings_follow_hotplug(rings);
                fake_task_map(bench.rig.fake, task_on(cpu), 0x1000, 0x1000, "/bin/true");
        }
        rings_drain(rings, on_record, &seen);

        assert_int_equal(seen.n_mappings, 2);
        assert_true(seen.has_lost);
}

static void rings_shrink_to_the_locked_memory_unless_their_size_was_given(void **state)
{
        BENCH(bench, fake_intel);
        BENCH(fixed, fake_intel);

        bench.rig.fake->max_ring_bytes = fixed.rig.fake->max_ring_bytes = 64 << 10;
        start(&bench);
        assert_true(bench.plan->ring_bytes > 64 << 10);

        fixed.config.buffer_kb = 128;
        bench_plan_sampling(&fixed, "cycles");
        assert_true(bench_open_sampling(&fixed) < 0);
        assert_contains(fixed.rig.err.message, "cannot lock 128 KiB");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(samples_of_256_cpus_come_in_time_order),
                cmocka_unit_test(a_task_is_sampled_by_the_pmu_of_each_core_that_it_visits),
                cmocka_unit_test(a_half_full_ring_wakes_its_reader),
                cmocka_unit_test(a_long_wait_outlasts_the_wake_up_of_a_ring_that_has_been_read),
                cmocka_unit_test(a_loss_of_mappings_is_told_before_any_later_sample),
                cmocka_unit_test(a_cpu_that_stays_online_is_followed_once),
                cmocka_unit_test(a_cpu_whose_group_is_opened_again_is_followed_anew),
                cmocka_unit_test(rings_shrink_to_the_locked_memory_unless_their_size_was_given),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
