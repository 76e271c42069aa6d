/*
 * Whole sessions that must hold on any machine with a PMU. They run on each report of
 * `pmuctl doctor` in tests/unit/machine/reports, or on those that the command line names.
 */
#include <glob.h>
#include <stdio.h>

#include "tests/unit/count/counts.h"
#include "tests/unit/session/simulation.h"

enum {
        RUN_MS = 120,
        /* fake_rate() of each. */
        CYCLES = 1000 + PERF_COUNT_HW_CPU_CYCLES,
        INSTRUCTIONS = 1000 + PERF_COUNT_HW_INSTRUCTIONS,
        MISSES = 1000 + PERF_COUNT_HW_BRANCH_MISSES,
        FAULTS = 1000 + PERF_COUNT_SW_PAGE_FAULTS,
};

#define MACHINE (*(const struct fake_machine *)*state)

static struct count total(const struct result *result, size_t event)
{
        return result_sum(result, result->totals, event);
}

static uint64_t n_cpus(const struct simulation *simulation)
{
        return cpuset_count(&simulation->rig.fake->online);
}

/* Before anything is allocated, since a skip jumps past the cleanups. */
static void skip_without_core_pmu(const struct fake_machine *machine)
{
        for (const struct fake_pmu *pmu = machine->pmus; pmu && pmu->name; pmu++)
                if (pmu->kind == PMU_CORE)
                        return;
        skip();
}

/* How many events like branch-misses fit on every type of core, or on the largest. */
static unsigned n_counters(const struct simulation *simulation, bool of_largest)
{
        const struct machine *machine = simulation->rig.machine;
        unsigned n = of_largest ? 0 : UINT32_MAX;

        for (const struct pmu *pmu = machine->pmus; pmu < machine->pmus + machine->n_core_pmus;
             pmu++) {
                unsigned own =
                        pmu->n_programmable - (machine_has_watchdog(machine) && !pmu->n_fixed);

                n = of_largest ? MAX(n, own) : MIN(n, own);
        }
        return n;
}

static uint64_t try_misses(struct simulation *simulation, const char *target, unsigned n,
                           const char *fit)
{
        CLEANUP(buffer_clear) struct buffer events = { 0 };

        for (unsigned i = 0; i < n; i++)
                buffer_add_text(&events, i > 0 ? ",branch-misses" : "branch-misses");
        return simulation_try(simulation, target, "'events': ['%s'], 'fit': '%s'", events.data,
                              fit);
}

static void assert_misses(struct simulation *simulation, uint64_t session, enum quality quality)
{
        assert_int_not_equal(session, 0);
        CLEANUP(result_free) struct result *result = simulation_stop(simulation, session);

        for (size_t i = 0; i < result->n_events; i++)
                assert_count(total(result, i), n_cpus(simulation) * RUN_MS * MISSES, quality);
}

static void software_events_count_on_every_cpu(void **state)
{
        SIMULATION(simulation, MACHINE);
        uint64_t session = simulation_start(&simulation, "cpus", "'events': ['page-faults']");

        simulation_run(&simulation, RUN_MS);
        CLEANUP(result_free) struct result *result = simulation_stop(&simulation, session);
        assert_count(total(result, 0), n_cpus(&simulation) * RUN_MS * FAULTS, QUALITY_EXACT);
}

static void a_task_that_visits_every_cpu_is_counted_exactly(void **state)
{
        skip_without_core_pmu(*state);
        SIMULATION(simulation, MACHINE);
        uint64_t session = simulation_start(&simulation, "task",
                                            "'events': ['cycles,instructions,branch-misses']");

        CPUSET_FOREACH(cpu, &simulation.rig.fake->online) {
                simulation.task.cpu = cpu;
                simulation_run(&simulation, 1);
        }
        CLEANUP(result_free) struct result *result = simulation_stop(&simulation, session);
        assert_count(total(result, 0), n_cpus(&simulation) * CYCLES, QUALITY_EXACT);
        assert_count(total(result, 1), n_cpus(&simulation) * INSTRUCTIONS, QUALITY_EXACT);
        assert_count(total(result, 2), n_cpus(&simulation) * MISSES, QUALITY_EXACT);
}

static void fit_exact_takes_every_counter_and_no_more(void **state)
{
        skip_without_core_pmu(*state);
        SIMULATION(simulation, MACHINE);
        unsigned n = n_counters(&simulation, false);

        assert_int_equal(try_misses(&simulation, "cpus", n + 1, "exact"), 0);
        assert_contains(simulation.error.message, "do not all fit");

        uint64_t session = try_misses(&simulation, "cpus", n, "exact");
        simulation_run(&simulation, RUN_MS);
        assert_misses(&simulation, session, QUALITY_EXACT);
}

static void sessions_share_the_counters_until_none_is_left(void **state)
{
        skip_without_core_pmu(*state);
        SIMULATION(simulation, MACHINE);
        uint64_t first =
                try_misses(&simulation, "cpus", n_counters(&simulation, false) - 1, "exact");
        uint64_t second = try_misses(&simulation, "cpus", 1, "exact");

        assert_int_equal(try_misses(&simulation, "task", 1, "multiplex"), 0);
        assert_int_equal(simulation.error.kind, ERROR_BUSY);
        simulation_run(&simulation, RUN_MS);
        assert_misses(&simulation, first, QUALITY_EXACT);
        assert_misses(&simulation, second, QUALITY_EXACT);
}

static void too_many_events_are_scaled_to_the_right_value(void **state)
{
        skip_without_core_pmu(*state);
        SIMULATION(simulation, MACHINE);
        uint64_t session =
                try_misses(&simulation, "cpus", 2 * n_counters(&simulation, true), "multiplex");

        simulation_run(&simulation, RUN_MS);
        assert_misses(&simulation, session, QUALITY_SCALED);
}

static void counters_pinned_from_outside_leave_every_event_a_share(void **state)
{
        skip_without_core_pmu(*state);
        SIMULATION(simulation, MACHINE);
        unsigned n = n_counters(&simulation, false);

        for (unsigned n_pinned = 1; n_pinned < n; n_pinned++) {
                uint64_t session = try_misses(&simulation, "cpus", n, "multiplex");

                simulation_pin(&simulation, "branch-misses");
                simulation_run(&simulation, RUN_MS);
                assert_misses(&simulation, session, QUALITY_SCALED);
        }
}

static void a_task_is_sampled_on_every_cpu_beside_a_count(void **state)
{
        skip_without_core_pmu(*state);
        SIMULATION(simulation, MACHINE);
        uint64_t counting = try_misses(&simulation, "cpus", 2, "exact");
        uint64_t session = simulation_start(&simulation, "task",
                                            "'events': [{'event': 'cycles', 'frequency': 999}]");

        simulation_run(&simulation, RUN_MS);
        CPUSET_FOREACH(cpu, &simulation.rig.fake->online) {
                simulation.task.cpu = cpu;
                fake_task_sample(simulation.rig.fake, simulation.task, (uint64_t[]){ 0x1000 }, 1);
        }
        CLEANUP(result_free) struct result *result = simulation_stop(&simulation, session);
        assert_int_equal(result->events[0].samples, n_cpus(&simulation));
        assert_count(total(result, 0), RUN_MS * CYCLES, QUALITY_EXACT);
        assert_misses(&simulation, counting, QUALITY_EXACT);
}

static int run_on(const char *path)
{
        void *machine = (void *)fake_machine_load(path);
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_prestate(software_events_count_on_every_cpu, machine),
                cmocka_unit_test_prestate(a_task_that_visits_every_cpu_is_counted_exactly, machine),
                cmocka_unit_test_prestate(fit_exact_takes_every_counter_and_no_more, machine),
                cmocka_unit_test_prestate(sessions_share_the_counters_until_none_is_left, machine),
                cmocka_unit_test_prestate(too_many_events_are_scaled_to_the_right_value, machine),
                cmocka_unit_test_prestate(counters_pinned_from_outside_leave_every_event_a_share,
                                          machine),
                cmocka_unit_test_prestate(a_task_is_sampled_on_every_cpu_beside_a_count, machine),
        };

        printf("Simulating %s\n", path);
        return cmocka_run_group_tests_name(path, tests, NULL, NULL);
}

int main(int argc, char **argv)
{
        glob_t reports = { 0 };
        int n_failed = 0;

        if (simulations_begin(NULL) < 0 || glob(FAKE_REPORTS "/*.json", 0, NULL, &reports) != 0)
                return EXIT_FAILURE;
        for (char **path = argc > 1 ? argv + 1 : reports.gl_pathv; *path; path++)
                n_failed += run_on(*path);
        globfree(&reports);
        simulations_end(NULL);
        return n_failed > 0;
}
