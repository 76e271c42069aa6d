/* Whole sessions that meet the rules of one maker's PMU, on simulated machines. */
#include <stdio.h>

#include "tests/unit/session/simulation.h"

#define SAMPLED(name) "{'event': '" name "', 'frequency': 999}"
#define EXACT(events) "'events': [" events "], 'fit': 'exact'"

static void assert_exact(struct simulation *simulation, uint64_t session)
{
        CLEANUP(result_free) struct result *result = simulation_stop(simulation, session);

        for (size_t i = 0; i < result->n_events; i++) {
                struct count count = result_sum(result, result->totals, i);

                if (count.quality != QUALITY_EXACT || count.value == 0)
                        fail_msg("'%s' is %s", result->events[i].name,
                                 quality_names[count.quality]);
        }
}

static void precise_samples_open_as_asked(void **state)
{
        static const struct {
                const char *machine, *event, *pmu;
                unsigned precision;
        } cases[] = {
                { FAKE_REPORTS "/intel-server.json", "cycles:p", "cpu", 1 },
                { FAKE_REPORTS "/intel-server.json", "instructions:ppp", "cpu", 3 },
                { FAKE_REPORTS "/intel-hybrid.json", "cycles:upp", "cpu_core", 2 },
                { FAKE_REPORTS "/amd.json", "cycles:pp", "ibs_op", 2 },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                SIMULATION(simulation, *fake_machine_load(cases[i].machine));
                uint64_t session = simulation_start(&simulation, "cpus",
                                                    EXACT(SAMPLED("%s") ", 'branches,cycles'"),
                                                    cases[i].event);
                const struct fake_event *sampled = simulation_find(&simulation, 0, true);

                assert_int_equal(sampled->attr.precise_ip, cases[i].precision);
                assert_string_equal(sampled->pmu->name, cases[i].pmu);
                simulation_run(&simulation, 10);
                assert_exact(&simulation, session);
        }
}

static unsigned precision_of(const struct fake_machine *machine, int cpu, const char *members)
{
        SIMULATION(simulation, *machine);

        simulation_start(&simulation, "cpus", "%s, 'fit': 'exact'", members);
        return simulation_find(&simulation, cpu, true)->attr.precise_ip;
}

static void the_default_is_the_most_precise_cycles_that_opens(void **state)
{
#define DEFAULT "'events': [" SAMPLED("default") "]"
        const struct fake_machine *intel = &FAKE_REPORTED("intel-server");
        const struct fake_machine *amd = &FAKE_REPORTED("amd");

        assert_int_equal(precision_of(intel, 0, DEFAULT), 3);
        assert_int_equal(precision_of(&FAKE_REPORTED("intel-hybrid"), 7, DEFAULT), 3);
        assert_int_equal(precision_of(amd, 0, DEFAULT), 2);
        assert_int_equal(precision_of(&FAKE_REPORTED("neoverse"), 0, DEFAULT), 0);
        assert_int_equal(precision_of(&fake_intel, 0, DEFAULT), 0);

        assert_int_equal(precision_of(intel, 0, DEFAULT ", 'claim': 'background'"), 2);
        assert_int_equal(precision_of(amd, 0, DEFAULT ", 'claim': 'background'"), 0);

#define STACKS(unwind)                                                                             \
        "'events': [{'event': 'default', 'sample': true, 'callchain': true, 'unwind': '" unwind    \
        "'}]"
        assert_int_equal(precision_of(amd, 0, STACKS("fp")), 2);
        assert_int_equal(precision_of(amd, 0, STACKS("dwarf")), 0);
        assert_int_equal(precision_of(intel, 0, STACKS("dwarf")), 3);
}

static void the_most_precise_is_what_opens_with_the_other_settings(void **state)
{
        const struct fake_machine *intel = &FAKE_REPORTED("intel-server");
        const struct fake_machine *amd = &FAKE_REPORTED("amd");

        assert_int_equal(precision_of(intel, 0, "'events': [" SAMPLED("cycles") "]"), 0);
        assert_int_equal(precision_of(intel, 0, "'events': [" SAMPLED("cycles:uP") "]"), 3);
        assert_int_equal(precision_of(intel, 0, "'events': [" SAMPLED("mem-loads") "]"), 2);
        assert_int_equal(precision_of(amd, 0, "'events': [" SAMPLED("cycles:uP") "]"), 0);
        assert_int_equal(
                precision_of(amd, 0, "'events': [{'event': 'cycles:P', 'period': 100001}]"), 0);
        assert_int_equal(
                precision_of(amd, 0, "'events': [{'event': 'cycles:P', 'period': 100000}]"), 2);
        assert_int_equal(precision_of(amd, 0,
                                      "'events': [{'event': 'cycles:P', 'period': 100000, "
                                      "'timebase': true}, 'instructions']"),
                         0);
}

static void an_event_that_would_count_nothing_is_refused(void **state)
{
        SIMULATION(simulation, fake_intel);

        assert_int_equal(simulation_try(&simulation, "cpus", EXACT("'mem-loads'")), 0);
        assert_contains(simulation.error.message, "only while it is recorded");
        assert_int_equal(simulation_try(&simulation, "cpus", EXACT(SAMPLED("mem-loads"))), 0);
        assert_contains(simulation.error.message, "that precisely");
}

static void the_twin_of_a_precise_event_only_counts(void **state)
{
        SIMULATION(simulation, FAKE_REPORTED("intel-server"));
        uint64_t session = simulation_start(&simulation, "self",
                                            EXACT("{'event': 'cycles:ppp', 'period': 100000}"));

        assert_int_equal(simulation_descriptors(&simulation, session).n_counters, 2);
        assert_int_equal(simulation_find(&simulation, -1, true)->attr.precise_ip, 3);
        assert_int_equal(simulation_find(&simulation, -1, false)->attr.precise_ip, 0);
}

static void top_down_groups_are_not_read_through_registers(void **state)
{
        SIMULATION(simulation, FAKE_REPORTED("intel-server"));
        uint64_t session = simulation_start(&simulation, "self",
                                            EXACT("'{slots,topdown-retiring},branches:D'"));
        struct outcome given = simulation_descriptors(&simulation, session);

        assert_int_equal(given.n_counters, 3);
        for (size_t i = 0; i < given.n_counters; i++)
                assert_int_equal(given.counters[i].needs_read, given.counters[i].event < 2);
}

static void a_count_cannot_be_precise_on_x86(void **state)
{
        SIMULATION(simulation, FAKE_REPORTED("intel-server"));

        assert_int_equal(simulation_try(&simulation, "cpus", EXACT("'cycles:p'")), 0);
        assert_contains(simulation.error.message, "only samples can be precise");
}

static void ibs_has_one_counter_apart_from_the_others(void **state)
{
        SIMULATION(simulation, FAKE_REPORTED("amd"));

        assert_int_equal(simulation_try(&simulation, "cpus",
                                        EXACT(SAMPLED("cycles:p") "," SAMPLED("rc1:p"))),
                         0);
        uint64_t full = simulation_start(&simulation, "cpus", EXACT("'r1,r2,r4,r5,r6'"));
        uint64_t precise = simulation_start(&simulation, "cpus", EXACT(SAMPLED("cycles:p")));

        assert_int_equal(simulation_try(&simulation, "task", EXACT(SAMPLED("cycles:p"))), 0);
        assert_int_equal(simulation.error.kind, ERROR_BUSY);
        simulation_run(&simulation, 10);
        assert_exact(&simulation, full);
        assert_exact(&simulation, precise);
}

static void a_session_waits_for_the_counters_that_its_events_can_use(void **state)
{
#define OFFCORE(value) "cpu/event=0x2a,umask=1,offcore_rsp=" #value "/"
        static const struct {
                const char *machine, *first, *second;
                bool both_fit;
        } cases[] = {
                { "intel-server", "r01d1,r02d1,r04d1", "r08d1,L1-dcache-loads", false },
                { "intel-server", "r01d1,r02d1,r04d1", "r08d1,rc4,rc5,r1c2,r2c2", true },
                { "intel-server", "ref-cycles", "ref-cycles,branches", false },
                { "intel-server", "{slots,topdown-retiring}", "slots", false },
                { "intel-server", "{slots,topdown-retiring}", "rc4,rc4,rc4,rc4,rc4,rc4,rc4,rc4",
                  true },
                { "intel-server", "r04a4", "r08a4", false },
                { "intel-server", OFFCORE(1) "," OFFCORE(2), "LLC-load-misses", false },
                { "intel-server", OFFCORE(1) "," OFFCORE(2), OFFCORE(2), true },
                { "intel-hybrid", "cpu_core/r01d1/,cpu_core/r02d1/", "r04d1,r08d1,r10d1", false },
                { "intel-hybrid", "cpu_atom/r01d1/,cpu_atom/r02d1/", "r04d1,r08d1,r10d1", true },
                { "amd", "rff03,r0103", "r1,r2", false },
                { "amd", "rff03,r0103", "r1", true },
                { "neoverse", "armv8_pmuv3_0/event=8,long/", "r8,r8,r8,r8,r8", false },
                { "neoverse", "armv8_pmuv3_0/event=8,long/", "r8,r8,r8,r8,cycles", true },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                char path[512];

                snprintf(path, sizeof(path), FAKE_REPORTS "/%s.json", cases[i].machine);
                SIMULATION(simulation, *fake_machine_load(path));
                uint64_t first =
                        simulation_start(&simulation, "cpus", EXACT("'%s'"), cases[i].first);
                uint64_t second =
                        simulation_try(&simulation, "cpus", EXACT("'%s'"), cases[i].second);

                if (cases[i].both_fit ? second == 0 : simulation.error.kind != ERROR_BUSY)
                        fail_msg("%s beside %s: %s", cases[i].second, cases[i].first,
                                 second ? "it started" : simulation.error.message);
                simulation_run(&simulation, 10);
                assert_exact(&simulation, first);
                if (second)
                        assert_exact(&simulation, second);
        }
}

static void whatever_is_let_in_counts_exactly(void **state)
{
        static const char *const choices[] = {
                "'cycles'",
                "'instructions'",
                "'ref-cycles'",
                "'bus-cycles'",
                "'branches'",
                "'r01d1'",
                "'r02d1'",
                "'r04a4'",
                "'L1-dcache-loads'",
                "'LLC-loads'",
                "'LLC-load-misses'",
                "'node-loads'",
                "'r100003c'",
                "'r0100'",
                "'{slots,topdown-be-bound}'",
                SAMPLED("cycles:ppp"),
                SAMPLED("cycles:pp"),
                SAMPLED("instructions:p"),
                SAMPLED("instructions:ppp"),
        };
        SIMULATION(simulation, FAKE_REPORTED("intel-server"));
        unsigned n_started = 0, n_busy = 0;
        uint64_t seed = 1;

        for (int round = 0; round < 12; round++) {
                uint64_t sessions[6];

                for (size_t i = 0; i < ARRAY_SIZE(sessions); i++) {
                        const char *one = choices[random_below(&seed, ARRAY_SIZE(choices))];
                        const char *other = choices[random_below(&seed, ARRAY_SIZE(choices))];

                        sessions[i] = simulation_try(&simulation, i % 3 ? "cpus" : "task",
                                                     EXACT("%s, %s"), one, other);
                        n_started += sessions[i] != 0;
                        n_busy += simulation.error.kind == ERROR_BUSY;
                }
                simulation_run(&simulation, 5);
                for (size_t i = 0; i < ARRAY_SIZE(sessions); i++)
                        if (sessions[i])
                                assert_exact(&simulation, sessions[i]);
        }
        assert_true(n_started > 24 && n_busy > 12);
}

static void guests_are_left_out_where_they_have_the_pmu(void **state)
{
        static const int failures[] = { -EOPNOTSUPP, -EBUSY };

        for (size_t i = 0; i < ARRAY_SIZE(failures); i++) {
                SIMULATION(simulation, FAKE_REPORTED("intel-hybrid"));

                simulation.rig.fake->guest_failure = failures[i];
                uint64_t session = simulation_start(
                        &simulation, "cpus", EXACT("'{cycles,cs},r01d1', " SAMPLED("branches:p")));
                simulation_run(&simulation, 10);
                assert_exact(&simulation, session);
                assert_int_equal(simulation_try(&simulation, "cpus", EXACT("'cycles:G'")), 0);
        }
}

/* The kernel would refuse to start such a guest while an event includes guests. */
static void guests_are_left_out_before_the_first_one_starts(void **state)
{
        SIMULATION(simulation, FAKE_REPORTED("amd"));
        uint64_t session = simulation_start(&simulation, "cpus", EXACT("'cycles'"));

        assert_false(simulation_find(&simulation, 0, false)->attr.exclude_guest);
        result_free(simulation_stop(&simulation, session));

        fake_kernel_write(simulation.rig.fake, "/sys/module/kvm_amd/parameters/enable_mediated_pmu",
                          "Y");
        simulation_start(&simulation, "cpus", EXACT("'cycles', " SAMPLED("cycles:p")));
        assert_true(simulation_find(&simulation, 0, false)->attr.exclude_guest);
}

static void a_profile_takes_only_free_counters_and_yields_them_first(void **state)
{
        SIMULATION(simulation, FAKE_REPORTED("amd"));
        uint64_t session = simulation_start(
                &simulation, "cpus",
                EXACT("'branches,branch-misses,instructions,cycles'") ", 'profile': true, 'claim': "
                                                                      "'background'");

        simulation_run(&simulation, 10);
        assert_non_null(simulation_find(&simulation, 0, true));

        uint64_t other = simulation_start(&simulation, "cpus", EXACT("'branches'"));
        simulation_run(&simulation, 10);
        assert_exact(&simulation, other);
        simulation_run(&simulation, 10);
        assert_non_null(simulation_find(&simulation, 0, true));

        CLEANUP(result_free) struct result *result = simulation_stop(&simulation, session);
        assert_int_equal(result->n_events, 4);
        assert_true(result->events[3].sampled && !result->events[2].sampled);
        for (size_t i = 0; i < result->n_events; i++)
                assert_int_equal(result_sum(result, result->totals, i).quality, QUALITY_EXACT);
        assert_int_equal(result->n_gaps, 1);
        assert_int_equal(result->gaps[0].cause, GAP_NOT_PROFILED);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(precise_samples_open_as_asked),
                cmocka_unit_test(the_default_is_the_most_precise_cycles_that_opens),
                cmocka_unit_test(the_most_precise_is_what_opens_with_the_other_settings),
                cmocka_unit_test(an_event_that_would_count_nothing_is_refused),
                cmocka_unit_test(a_profile_takes_only_free_counters_and_yields_them_first),
                cmocka_unit_test(the_twin_of_a_precise_event_only_counts),
                cmocka_unit_test(top_down_groups_are_not_read_through_registers),
                cmocka_unit_test(a_count_cannot_be_precise_on_x86),
                cmocka_unit_test(ibs_has_one_counter_apart_from_the_others),
                cmocka_unit_test(a_session_waits_for_the_counters_that_its_events_can_use),
                cmocka_unit_test(whatever_is_let_in_counts_exactly),
                cmocka_unit_test(guests_are_left_out_where_they_have_the_pmu),
                cmocka_unit_test(guests_are_left_out_before_the_first_one_starts),
        };

        return cmocka_run_group_tests(tests, simulations_begin, simulations_end);
}
