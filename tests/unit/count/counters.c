#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/count/attach.h"
#include "daemon/count/snapshot.h"
#include "tests/unit/count/bench.h"
#include "tests/unit/count/counts.h"

static void sparse_cpus_each_get_a_row(void **state)
{
        BENCH(bench, fake_sparse);

        bench_start(&bench, "cycles");
        bench_advance(&bench, NULL, 100, 10);
        assert_int_equal(bench_cpus_of(&bench, "cpu"), 0x10d);
        assert_memory_equal(bench.result->cpus, ((int[]){ 0, 2, 3, 8 }), 4 * sizeof(int));
        assert_count(bench_total(&bench, 0), 400, QUALITY_EXACT);
}

static void a_drain_is_one_read_for_each_group_and_cpu(void **state)
{
        BENCH(bench, fake_large);

        bench_start(&bench, "{cycles,instructions,branches},cs,page-faults");
        bench_advance(&bench, NULL, 3, 10);
        size_t n_before = bench.rig.fake->n_reads;
        assert_count(bench_total(&bench, 4), 3 * 256, QUALITY_EXACT);
        assert_int_equal(bench.rig.fake->n_reads - n_before, 2 * 256);
}

static void each_type_of_core_counts_on_its_own_cpus(void **state)
{
        BENCH(bench, fake_hybrid);

        bench_start(&bench, "cycles,cpu_atom/event=0x3c/");
        bench_advance(&bench, "cpu_core", 1000, 10);
        bench_advance(&bench, "cpu_atom", 1, 10);
        assert_int_equal(bench_cpus_of(&bench, "cpu_core"), 0x0f);
        assert_int_equal(bench_cpus_of(&bench, "cpu_atom"), 0xf0);
        assert_count(bench_total(&bench, 0), 4004, QUALITY_EXACT);
        assert_count(bench_total(&bench, 1), 4, QUALITY_EXACT);
}

static void a_task_on_a_hybrid_machine_has_its_raw_counts_added(void **state)
{
        BENCH(bench, fake_hybrid);

        bench.config.target.kind = TARGET_TID;
        bench_start(&bench, "cycles,cpu_atom/event=0x3c/");
        bench_advance(&bench, "cpu_core", 700, 7);
        bench_advance(&bench, "cpu_atom", 30, 3);
        assert_count(bench_total(&bench, 0), 730, QUALITY_EXACT);
        assert_count(bench_total(&bench, 1), 30, QUALITY_PARTIAL);

        bench_advance(&bench, "cpu_core", 400, 4);
        bench_advance(&bench, "cpu_atom", 100, 1);
        assert_count(bench_total(&bench, 0), 730 + 1000, QUALITY_SCALED);
}

static void uncore_boxes_count_once_for_each_cpumask_entry(void **state)
{
        BENCH(bench, fake_uncore);

        bench_start(&bench, "uncore_imc/event=4/,uncore_upi_0/event=1/");
        bench_advance(&bench, NULL, 10, 10);
        assert_int_equal(bench_cpus_of(&bench, "uncore_imc_2"), 0x11);
        assert_count(bench_total(&bench, 0), 10 * 3 * 2, QUALITY_EXACT);
        assert_int_equal(bench.result->totals[1].quality, QUALITY_ABSENT);
        assert_count(bench_total(&bench, 1), 0, QUALITY_UNSUPPORTED);

        fake_kernel_set_online(bench.rig.fake, 4, false);
        bench_advance(&bench, NULL, 10, 10);
        assert_count(bench_total(&bench, 0), 20 * 3 * 2, QUALITY_EXACT);
}

static void bench_repair(struct bench *bench)
{
        CLEANUP(group_set_list_clear) struct group_set_list opened = { 0 };
        CLEANUP(group_set_list_clear) struct group_set_list replaced = { 0 };
        struct cpuset vacant;

        counters_vacant_cpus(bench->counters, &vacant);
        assert_int_equal(
                counters_open_cpus(bench->counters, &vacant, false, &opened, &bench->rig.err), 0);
        assert_int_equal(opened.n_group_sets, 1);
        counters_fill_vacancy(bench->counters, steal(opened.group_sets[0]),
                              bench->counters->read_ns, &replaced);
}

static void a_cpu_that_left_and_returned_between_drains_is_a_gap(void **state)
{
        BENCH(bench, fake_intel);

        bench_start(&bench, "cycles,instructions,cs");
        bench_advance(&bench, NULL, 100, 10);
        fake_kernel_set_online(bench.rig.fake, 2, false);
        fake_kernel_set_online(bench.rig.fake, 2, true);
        bench_advance(&bench, NULL, 10, 10);
        for (size_t event = 0; event < 3; event++)
                assert_count(bench_total(&bench, event), 430, QUALITY_PARTIAL);

        bench_repair(&bench);
        bench_advance(&bench, NULL, 1, 10);
        assert_count(bench_total(&bench, 1), 434, QUALITY_PARTIAL);
        assert_count(bench.result->totals[1], 111, QUALITY_EXACT);
        assert_count(bench.result->totals[2], 101, QUALITY_PARTIAL);
        assert_int_equal(bench.counters->n_holes, 1);
        assert_int_equal(bench.counters->holes[0].cpu, 2);
        assert_int_equal(bench.counters->holes[0].cause, GAP_CPU_OFFLINE);
}

static void a_cpu_that_is_offline_throughout_is_no_gap(void **state)
{
        BENCH(bench, fake_intel);

        fake_kernel_set_online(bench.rig.fake, 3, false);
        bench_start(&bench, "cycles");
        bench_advance(&bench, NULL, 100, 10);
        assert_count(bench_total(&bench, 0), 300, QUALITY_EXACT);

        fake_kernel_set_online(bench.rig.fake, 3, true);
        bench_repair(&bench);
        bench_advance(&bench, NULL, 1, 10);
        assert_count(bench_total(&bench, 0), 304, QUALITY_PARTIAL);
}

/* RAPL counts in 2^-32 J, so at 250 W this is every 199 days. */
static void a_counter_that_wraps_counts_on_and_a_full_total_says_so(void **state)
{
        const uint64_t step = UINT64_C(3) << 60;
        BENCH(bench, fake_intel);

        bench.config.target.kind = TARGET_TID;
        bench_start(&bench, "cycles");
        for (uint64_t i = 1; i <= 12; i++) {
                bench_advance(&bench, NULL, step, 10);
                assert_count(bench_total(&bench, 0), i <= 5 ? i * step : UINT64_MAX,
                             i <= 5 ? QUALITY_EXACT : QUALITY_PARTIAL);
                assert_count(bench.accumulator.interval[0], step, QUALITY_EXACT);
                accumulator_restart(&bench.accumulator, bench.accumulator.interval);
        }
}

static void a_pinned_event_without_a_counter_is_not_counted(void **state)
{
        BENCH(bench, fake_intel);

        bench.config.target.kind = TARGET_TID;
        bench_start(&bench, "branches:D");
        struct fake_event *leader = bench.rig.fake->events[bench.rig.fake->n_events - 1];
        assert_true(leader->attr.pinned);
        leader->evicted = true;
        assert_count(bench_total(&bench, 0), 0, QUALITY_NOT_COUNTED);
}

static void modifiers_reach_the_kernel_as_asked(void **state)
{
        BENCH(bench, fake_intel);

        bench.config.target.kind = TARGET_TID;
        bench_start(&bench, "cycles:G,cycles:H,cycles:h,cycles");
        struct fake_event **opened = bench.rig.fake->events + bench.rig.fake->n_events - 4;
        assert_true(opened[0]->attr.exclude_host && !opened[0]->attr.exclude_guest);
        assert_true(opened[1]->attr.exclude_guest && !opened[1]->attr.exclude_host);
        assert_true(opened[2]->attr.exclude_user && opened[2]->attr.exclude_kernel);
        assert_false(opened[2]->attr.exclude_hv);
        assert_false(opened[3]->attr.exclude_kernel || opened[3]->attr.exclude_hv);
}

static void rotated_events_are_scaled_by_the_time_of_the_whole_run(void **state)
{
        BENCH(bench, fake_intel);

        bench.config.fit = FIT_ROTATE;
        bench_start(&bench, "r1,r2,r3,r4,r5,r6,r7,r8,r9,cs");
        for (int turn = 0; turn < 6; turn++) {
                bench_advance(&bench, NULL, 100, 10);
                bench_total(&bench, 0);
                counters_next_turn(bench.counters);
        }
        accumulator_fold(&bench.accumulator, bench.counters->readings, true);

        for (size_t event = 0; event < 9; event++) {
                struct count total = bench_total(&bench, event);

                assert_count(total, 4 * 600, QUALITY_SCALED);
                assert_int_equal(total.enabled_ns, 3 * total.running_ns);
        }
        assert_count(bench_total(&bench, 9), 4 * 600, QUALITY_EXACT);
}

static void an_open_that_fails_anywhere_leaves_nothing_open(void **state)
{
        for (size_t nth = 1; nth <= 4 * 4; nth++) {
                BENCH(bench, fake_intel);

                bench_plan(&bench, "{cycles,instructions},cs,page-faults");
                fake_kernel_fail_open(bench.rig.fake, nth, -EMFILE);
                assert_true(bench_try_open(&bench) < 0);
                assert_int_equal(bench.rig.err.kind, ERROR_LIMIT);
                assert_int_equal(bench.rig.fake->n_open, 0);
        }
}

static void the_budget_names_its_setting(void **state)
{
        BENCH(bench, fake_intel);

        bench.budget.limit = 7;
        bench_plan(&bench, "cycles,instructions");
        assert_true(bench_try_open(&bench) < 0);
        assert_contains(bench.rig.err.message, "7 descriptors that the test allows");
}

static void restored_counters_miss_nothing_whatever_order_they_return_in(void **state)
{
        CLEANUP(buffer_clear) struct buffer saved = { 0 };
        BENCH(bench, fake_intel);

        bench_start(&bench, "cycles,instructions,cs");
        bench_advance(&bench, NULL, 100, 10);
        bench_total(&bench, 0);
        counters_save(bench.counters, &saved);

        size_t n_fds = counters_descriptors(bench.counters, NULL);
        CLEANUP(free) int *fds = calloc(n_fds, sizeof(*fds));
        CLEANUP(free) int *shuffled = calloc(n_fds, sizeof(*fds));
        counters_descriptors(bench.counters, fds);
        for (size_t i = 0; i < n_fds; i++)
                shuffled[i * 7 % n_fds] = fds[i];
        for (size_t i = 0; i < bench.counters->group_sets.n_group_sets; i++)
                for (size_t k = 0; k < bench.plan->n_attrs; k++)
                        free(steal(bench.counters->group_sets.group_sets[i]->groups[k]));
        counters_free(bench.counters);
        bench_advance(&bench, NULL, 5, 10);

        struct cursor in = { (const uint8_t *)saved.data, saved.size };
        bench.counters = bench_new_counters(&bench);
        assert_int_equal(counters_restore(bench.counters, &in, shuffled, n_fds), 0);
        assert_count(bench_total(&bench, 1), 4 * 105, QUALITY_EXACT);
}

static int refresh_nothing(void *context, struct error *err)
{
        return 0;
}

static void threads_beyond_the_last_row_are_counted_without_one(void **state)
{
        BENCH(bench, fake_no_pmu);
        CLEANUP(close) int root = open(bench.rig.fake->root, O_DIRECTORY | O_CLOEXEC);
        struct process process = { .identity.pid = TASK, .directory_fd = root };
        struct attach_target target = { &bench.config.target, &process, refresh_nothing };
        CLEANUP(tids_clear) struct tids counted = { 0 };
        CLEANUP(tids_clear) struct tids with_rows = { 0 };
        enum attachment attachment;
        char path[32];

        assert_int_equal(mkdirat(root, "task", 0700), 0);
        for (int i = 0; i <= LIMIT_THREADS; i++) {
                snprintf(path, sizeof(path), "task/%d", TASK + i);
                assert_int_equal(mknodat(root, path, S_IFREG | 0600, 0), 0);
        }
        bench.config.target = (struct target){ TARGET_PID, .id = TASK, .per_thread = true };
        bench_plan(&bench, "page-faults");
        bench.counters = bench_new_counters(&bench);

        assert_int_equal(counters_attach(bench.counters, &target, &attachment, &bench.rig.err), 0);
        tids_of_counters(&counted, bench.counters, GROUP_SET_TASK);
        tids_of_counters(&with_rows, bench.counters, GROUP_SET_THREAD);
        assert_int_equal(counted.n, LIMIT_THREADS + 1);
        assert_int_equal(with_rows.n, LIMIT_THREADS);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(sparse_cpus_each_get_a_row),
                cmocka_unit_test(a_drain_is_one_read_for_each_group_and_cpu),
                cmocka_unit_test(each_type_of_core_counts_on_its_own_cpus),
                cmocka_unit_test(a_task_on_a_hybrid_machine_has_its_raw_counts_added),
                cmocka_unit_test(uncore_boxes_count_once_for_each_cpumask_entry),
                cmocka_unit_test(a_cpu_that_left_and_returned_between_drains_is_a_gap),
                cmocka_unit_test(a_cpu_that_is_offline_throughout_is_no_gap),
                cmocka_unit_test(a_counter_that_wraps_counts_on_and_a_full_total_says_so),
                cmocka_unit_test(a_pinned_event_without_a_counter_is_not_counted),
                cmocka_unit_test(modifiers_reach_the_kernel_as_asked),
                cmocka_unit_test(rotated_events_are_scaled_by_the_time_of_the_whole_run),
                cmocka_unit_test(an_open_that_fails_anywhere_leaves_nothing_open),
                cmocka_unit_test(the_budget_names_its_setting),
                cmocka_unit_test(threads_beyond_the_last_row_are_counted_without_one),
                cmocka_unit_test(restored_counters_miss_nothing_whatever_order_they_return_in),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
