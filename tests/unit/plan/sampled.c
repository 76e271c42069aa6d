#include "tests/unit/count/bench.h"

static int try_timebase(struct bench *bench, const char *leader, const char *followers)
{
        CLEANUP(free) char *first = strdup(leader);
        CLEANUP(free) char *rest = strdup(followers);
        struct event_request requests[] = {
                { .text = first, .period = 1000000, .timebase = true, .follow = true },
                { .text = rest, .follow = true },
        };
        struct place place = { -1, target_is_task(&bench->config.target) ? TASK : -1, -1 };
        struct config config = bench->config;
        struct rig *rig = &bench->rig;

        config.events = requests;
        config.n_events = ARRAY_SIZE(requests);
        plan_free(steal(bench->plan));
        int r = plan_new(&bench->plan, rig->machine, &config, place, &rig->err);
        return r < 0 ? r : plan_arrange(bench->plan, rig->machine, &config, place, &rig->err);
}

static void a_task_is_sampled_once_on_each_cpu_of_a_hybrid_machine(void **state)
{
        const char *const leaders[] = { "cycles", "cpu-clock" };
        BENCH(bench, fake_hybrid);

        bench.config.target = (struct target){ .kind = TARGET_TID };
        for (size_t k = 0; k < ARRAY_SIZE(leaders); k++) {
                unsigned n_groups[8] = { 0 };

                assert_int_equal(try_timebase(&bench, leaders[k], "instructions,page-faults"), 0);
                for (size_t i = 0; i < bench.plan->n_attrs; i++) {
                        const struct group_attrs *attrs = &bench.plan->attrs[i];
                        if (!attrs->sampling)
                                continue;

                        n_groups[attrs->cpu]++;
                        assert_int_equal(attrs->n_members, 3);
                        assert_int_equal(attrs->members[0].event, 0);
                        assert_string_equal(attrs->members[1].encoding->pmu->name,
                                            attrs->cpu < 4 ? "cpu_core" : "cpu_atom");
                }
                for (size_t cpu = 0; cpu < ARRAY_SIZE(n_groups); cpu++)
                        assert_int_equal(n_groups[cpu], 1);
        }
}

static void followers_take_two_counters_each_while_there_is_room(void **state)
{
        BENCH(bench, fake_intel);

        assert_int_equal(try_timebase(&bench, "cycles", "r1,r2"), 0);
        assert_int_equal(bench.plan->demands[0].n_needs, 5);

        assert_int_equal(try_timebase(&bench, "cycles", "r1,r2,r3,page-faults"), 0);
        assert_int_equal(bench.plan->demands[0].n_needs, 4);
        assert_false(bench.plan->demands[0].whole);
        assert_false(bench.plan->groups[0].members[1].shadow);
        assert_true(bench.plan->groups[0].members[4].shadow);
}

static void a_handed_counter_that_overflows_takes_a_second_one(void **state)
{
        char name[] = "r1";
        struct event_request request = { .text = name, .period = 1000 };
        struct config config = { .events = &request, .n_events = 1, .target.kind = TARGET_SELF };
        struct place place = { -1, TASK, -1 };
        BENCH(bench, fake_intel);
        struct rig *rig = &bench.rig;

        assert_int_equal(plan_new(&bench.plan, rig->machine, &config, place, &rig->err), 0);
        assert_int_equal(plan_arrange(bench.plan, rig->machine, &config, place, &rig->err), 0);
        assert_int_equal(bench.plan->demands[0].n_needs, 2);
        assert_int_equal(bench.plan->n_attrs, 2);
        assert_int_equal(bench.plan->attrs[0].members[0].attr.sample_period, 1000);
        assert_int_equal(bench.plan->attrs[1].members[0].attr.sample_period, 0);
}

static void an_uncore_event_cannot_follow(void **state)
{
        BENCH(bench, fake_uncore);

        assert_true(try_timebase(&bench, "cycles", "uncore_imc_0/event=4/") < 0);
        assert_int_equal(bench.rig.err.kind, ERROR_UNSUPPORTED);
        assert_contains(bench.rig.err.hint, "\"follow\": false");
}

static const char *default_event(struct bench *bench)
{
        char name[] = "default";
        struct event_request request = { .text = name, .sample = true, .follow = true };
        struct config config = { .events = &request, .n_events = 1, .target.kind = TARGET_TID };
        struct place place = { -1, TASK, -1 };
        struct rig *rig = &bench->rig;

        plan_free(steal(bench->plan));
        assert_int_equal(plan_new(&bench->plan, rig->machine, &config, place, &rig->err), 0);
        assert_int_equal(plan_arrange(bench->plan, rig->machine, &config, place, &rig->err), 0);
        assert_int_equal(bench->plan->events[0].request.frequency_hz, 999);
        return bench->plan->list.events[0].name;
}

static void the_default_event_is_the_best_that_can_be_sampled(void **state)
{
        BENCH(bench, fake_intel);

        assert_string_equal(default_event(&bench), "cycles");
        bench.rig.fake->unprivileged = true;
        assert_string_equal(default_event(&bench), "cycles:u");
        bench.rig.fake->no_interrupt = true;
        assert_string_equal(default_event(&bench), "cpu-clock:u");
        bench.rig.fake->unprivileged = false;
        assert_string_equal(default_event(&bench), "cpu-clock");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(a_task_is_sampled_once_on_each_cpu_of_a_hybrid_machine),
                cmocka_unit_test(followers_take_two_counters_each_while_there_is_room),
                cmocka_unit_test(a_handed_counter_that_overflows_takes_a_second_one),
                cmocka_unit_test(the_default_event_is_the_best_that_can_be_sampled),
                cmocka_unit_test(an_uncore_event_cannot_follow),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
