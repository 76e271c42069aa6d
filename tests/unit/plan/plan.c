#include "tests/unit/count/bench.h"

#define FOUR "branches,branches,branches,branches"

static void only_events_that_never_wait_for_a_counter_are_merged(void **state)
{
        BENCH(bench, fake_intel);
        const struct plan *plan = bench_plan(&bench, "cycles,page-faults,instructions,cs," FOUR);

        assert_int_equal(plan->n_groups, 6 + 1);
        assert_int_equal(plan->groups[0].n_members, 1);
        assert_int_equal(plan->groups[1].n_members, 2);
        assert_int_equal(plan->events[0].quality, QUALITY_EXACT);
        assert_int_equal(plan->n_demands, 1);
        assert_int_equal(plan->demands[0].n_needs, 6);
        assert_int_equal(plan->demands[0].needs[0].fixed_counter, FIXED_CYCLES);
        assert_int_equal(plan->demands[0].needs[1].fixed_counter, FIXED_INSTRUCTIONS);
        assert_false(plan->demands[0].whole);
}

static void a_thread_reads_one_group_if_that_leaves_half_of_the_counters(void **state)
{
        BENCH(bench, fake_intel);

        bench.config.target.kind = TARGET_SELF;
        assert_int_equal(bench_plan(&bench, "cycles,instructions,r1,r2")->n_groups, 1);
        assert_int_equal(bench_plan(&bench, "cycles,instructions,r1,r2,r3")->n_groups, 5);

        bench.config.fit = FIT_ROTATE;
        assert_int_equal(bench_plan(&bench, FOUR "," FOUR ",r1")->n_groups, 3);
}

static void too_many_events_are_multiplexed_and_need_the_whole_pmu(void **state)
{
        BENCH(bench, fake_intel);
        const struct plan *plan = bench_plan(&bench, FOUR ",{branches,branches},page-faults");

        assert_int_equal(plan->n_groups, 6);
        assert_int_equal(plan->groups[4].n_members, 2);
        assert_int_equal(plan->events[0].quality, QUALITY_SCALED);
        assert_int_equal(plan->events[6].quality, QUALITY_EXACT);
        assert_true(plan->demands[0].whole);
}

static void arm64_is_not_fooled_by_a_disabled_leader(void **state)
{
        BENCH(bench, fake_arm);

        bench.config.fit = FIT_EXACT;
        assert_int_equal(bench_try_plan(&bench, "r8,r8,r8,r8,r8,r8,cycles"), 0);
        assert_true(bench_try_plan(&bench, "r8,r8,r8,r8,r8,r8,r8") < 0);
}

static void fit_exact_says_how_to_split(void **state)
{
        BENCH(bench, fake_intel);

        bench.config.fit = FIT_EXACT;
        assert_true(bench_try_plan(&bench, "r1,r2,r3,{r4,r5},r6") < 0);
        assert_int_equal(bench.rig.err.kind, ERROR_UNSUPPORTED);
        assert_contains(bench.rig.err.hint, "2 runs: r1,r2,r3; then r4,r5,r6.");
}

static void the_watchdog_takes_a_counter(void **state)
{
        BENCH(bench, fake_large);

        assert_false(bench_plan(&bench, "r1,r2,r3,r4,r5,r6")->demands[0].whole);
        fake_kernel_write(bench.rig.fake, "/proc/sys/kernel/nmi_watchdog", "1");
        assert_true(bench_plan(&bench, "r1,r2,r3,r4,r5,r6")->demands[0].whole);
        assert_false(bench_plan(&bench, "r1,r2,r3,r4,r5")->demands[0].whole);
        assert_int_equal(bench.plan->demands[0].watchdog.width, 1);
}

static void a_group_that_can_never_count_is_refused(void **state)
{
        BENCH(bench, fake_intel);

        assert_true(bench_try_plan(&bench, "{r1,r2,r3,r4,r5}") < 0);
        assert_contains(bench.rig.err.message, "'r5' does not fit");
}

static void rotation_keeps_groups_whole_and_leaves_room_for_pinned_events(void **state)
{
        BENCH(bench, fake_intel);

        bench.config.fit = FIT_ROTATE;
        const struct plan *plan = bench_plan(&bench, "r9:D,r1,r2,{r3,r4},r5,r6,cs");

        assert_int_equal(plan->n_turns, 3);
        assert_int_equal(plan->groups[3].n_members, 2);
        for (size_t i = 0; i < plan->n_groups; i++)
                assert_int_equal(plan->groups[i].turn, "0112230"[i] - '0');
        assert_int_equal(plan->events[0].quality, QUALITY_EXACT);
        assert_int_equal(plan->events[1].quality, QUALITY_SCALED);
}

static void an_unsupported_event_has_a_reason_and_spares_the_others(void **state)
{
        BENCH(bench, fake_no_pmu);
        const struct plan *plan = bench_plan(&bench, "{cycles,page-faults}");

        assert_int_equal(plan->events[0].quality, QUALITY_UNSUPPORTED);
        assert_non_null(plan->events[0].reason);
        assert_int_equal(plan->events[1].quality, QUALITY_EXACT);
        assert_int_equal(plan->n_demands, 0);

        bench.config.fit = FIT_EXACT;
        assert_true(bench_try_plan(&bench, "cycles,page-faults") < 0);
        assert_contains(bench.rig.err.message, "cannot count 'cycles'");
}

static void uncore_events_are_not_for_tasks(void **state)
{
        BENCH(bench, fake_uncore);

        bench.config.target.kind = TARGET_TID;
        assert_contains(bench_plan(&bench, "uncore_imc/event=4/")->events[0].reason,
                        "not for a task");
}

static void uncore_events_share_a_group_only_if_asked(void **state)
{
        BENCH(bench, fake_uncore);

        assert_int_equal(
                bench_plan(&bench, "uncore_imc_0/event=1/,uncore_imc_0/event=2/")->n_groups, 2);
        assert_int_equal(
                bench_plan(&bench, "{uncore_imc_0/event=1/,uncore_imc_0/event=2/}")->n_groups, 1);
}

static void absent_and_offline_cpus_are_named(void **state)
{
        BENCH(bench, fake_sparse);

        bench.config.target.all_cpus = false;
        cpuset_parse(&bench.config.target.cpus, "0-2");
        assert_true(bench_try_plan(&bench, "cs") < 0);
        assert_string_equal(bench.rig.err.message, "CPU 1 does not exist");
        assert_contains(bench.rig.err.hint, "0,2-3,8");

        fake_kernel_set_online(bench.rig.fake, 8, false);
        cpuset_parse(&bench.config.target.cpus, "8");
        assert_true(bench_try_plan(&bench, "cs") < 0);
        assert_string_equal(bench.rig.err.message, "CPU 8 is offline");
}

static void only_the_same_counters_have_the_same_fingerprint(void **state)
{
        BENCH(bench, fake_intel);
        uint64_t fingerprint = bench_plan(&bench, "cycles,cs")->fingerprint;

        assert_int_equal(bench_plan(&bench, "cpu-cycles,context-switches")->fingerprint,
                         fingerprint);
        assert_int_not_equal(bench_plan(&bench, "cs,cycles")->fingerprint, fingerprint);
        assert_int_not_equal(bench_plan(&bench, "cycles:u,cs")->fingerprint, fingerprint);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(only_events_that_never_wait_for_a_counter_are_merged),
                cmocka_unit_test(a_thread_reads_one_group_if_that_leaves_half_of_the_counters),
                cmocka_unit_test(too_many_events_are_multiplexed_and_need_the_whole_pmu),
                cmocka_unit_test(arm64_is_not_fooled_by_a_disabled_leader),
                cmocka_unit_test(fit_exact_says_how_to_split),
                cmocka_unit_test(the_watchdog_takes_a_counter),
                cmocka_unit_test(a_group_that_can_never_count_is_refused),
                cmocka_unit_test(rotation_keeps_groups_whole_and_leaves_room_for_pinned_events),
                cmocka_unit_test(an_unsupported_event_has_a_reason_and_spares_the_others),
                cmocka_unit_test(uncore_events_are_not_for_tasks),
                cmocka_unit_test(uncore_events_share_a_group_only_if_asked),
                cmocka_unit_test(absent_and_offline_cpus_are_named),
                cmocka_unit_test(only_the_same_counters_have_the_same_fingerprint),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
