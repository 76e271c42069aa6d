/* Always-on profiles and rows for cgroups, with what only a simulated machine can do to them. */
#include <event2/event.h>

#include "tests/unit/session/simulation.h"

#define loop_until(simulation, condition)                                                          \
        for (uint64_t until_ns = monotonic_ns() + 60 * NS_PER_S; !(condition);                     \
             usleep(1000), event_base_loop((simulation)->loop, EVLOOP_NONBLOCK))                   \
                if (monotonic_ns() > until_ns)                                                     \
        fail_msg("never came true: %s", #condition)

/* The last hardware event of this config that is counting on the CPU, or NULL. */
static const struct fake_event *find_counting(struct fake_kernel *fake, int cpu, uint64_t config,
                                              bool sampled)
{
        const struct fake_event *found = NULL;

        pthread_mutex_lock(&fake->lock);
        for (size_t i = 0; i < fake->n_events; i++) {
                const struct fake_event *event = fake->events[i];

                if (fake_event_is_counting(event) && event->pmu->kind == PMU_CORE &&
                    event->place.cpu == cpu && (uint32_t)event->attr.config == config &&
                    (event->attr.sample_period > 0) == sampled)
                        found = event;
        }
        pthread_mutex_unlock(&fake->lock);
        return found;
}

static void refuse_to_sample(struct fake_kernel *fake, bool refuses)
{
        pthread_mutex_lock(&fake->lock);
        fake->no_interrupt = refuses;
        pthread_mutex_unlock(&fake->lock);
}

static void a_profile_resumes_on_a_cpu_that_comes_back_and_tells_the_gap(void **state)
{
        SIMULATION(simulation, fake_intel);
        struct fake_kernel *fake = simulation.rig.fake;
        uint64_t session =
                simulation_start(&simulation, "cpus", "'events': ['cycles'], 'profile': true");

        /* So the counts come back first. */
        refuse_to_sample(fake, true);
        fake_kernel_set_online(fake, 1, false);
        fake_kernel_set_online(fake, 1, true);
        loop_until(&simulation, find_counting(fake, 1, PERF_COUNT_HW_CPU_CYCLES, false));
        refuse_to_sample(fake, false);
        loop_until(&simulation, find_counting(fake, 1, PERF_COUNT_HW_CPU_CYCLES, true));
        fake_task_sample(fake, (struct fake_task){ 1, simulation.task.pid, simulation.task.tid },
                         (uint64_t[]){ 0x1000 }, 1);

        CLEANUP(result_free) struct result *result = simulation_stop(&simulation, session);
        /* The fake kernel copies no stacks, so its sample may be refused. But it must arrive. */
        assert_int_equal(result->events[0].samples + result->events[0].lost, 1);
        assert_int_equal(result->n_gaps, 2);
        assert_int_equal(result->gaps[0].cause, GAP_CPU_OFFLINE);
        assert_int_equal(result->gaps[1].cause, GAP_NOT_PROFILED);
        assert_string_equal(result->gaps[1].cpus, "1");
        assert_int_equal(result->gaps[1].from_ns, result->gaps[0].to_ns);
}

static void counted_events_share_the_profiles_rate_down_to_a_third(void **state)
{
        static const struct {
                const char *others;
                uint64_t hz;
        } cases[] = {
                { "duration_time", 60 },
                { "page-faults", 30 },
                { "page-faults,cs,migrations", 20 },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                SIMULATION(simulation, fake_intel);

                simulation_start(&simulation, "cpus",
                                 "'events': ['cpu-clock,branches,%s'], 'profile': true, "
                                 "'profile_hz': 60",
                                 cases[i].others);
                assert_int_equal(simulation_find(&simulation, 0, true)->attr.sample_freq,
                                 cases[i].hz);
        }
}

static void rows_for_cgroups_take_their_turns_with_the_totals(void **state)
{
        static const uint64_t configs[] = { PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
                                            PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_CACHE_MISSES,
                                            PERF_COUNT_HW_CACHE_REFERENCES,
                                            PERF_COUNT_HW_BUS_CYCLES };
        SIMULATION(simulation, fake_intel);
        struct fake_kernel *fake = simulation.rig.fake;

        fake_kernel_write(fake, "/proc/self/mounts", "none /cgroups cgroup2 rw 0 0\n");
        fake_kernel_write(fake, "/cgroups/busy/cgroup.procs", "");
        uint64_t session = simulation_start(
                &simulation, "{'cpus': 'all', 'per_cgroup': true}",
                "'events': ['branches,branch-misses,cache-misses,cache-references,bus-cycles'], "
                "'fit': 'rotate', 'slice_ms': 5");

        for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
                loop_until(&simulation, find_counting(fake, 0, configs[i], false));
                simulation_run(&simulation, 10);
        }

        CLEANUP(result_free) struct result *result = simulation_stop(&simulation, session);
        assert_int_equal(result->cgroups.n_rows, 1);
        for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
                const struct count *row = &result->cgroups.rows[0].counts[i];
                uint64_t rate = fake_rate(&(struct perf_event_attr){ .config = configs[i] });

                /* To the fake kernel, every CPU runs the cgroup all the time. */
                assert_int_equal(row->quality, QUALITY_SCALED);
                assert_int_equal(row->value, 4 * ARRAY_SIZE(configs) * 10 * rate);
                assert_int_equal(row->raw, result_sum(result, result->totals, i).raw);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(a_profile_resumes_on_a_cpu_that_comes_back_and_tells_the_gap),
                cmocka_unit_test(counted_events_share_the_profiles_rate_down_to_a_third),
                cmocka_unit_test(rows_for_cgroups_take_their_turns_with_the_totals),
        };

        return cmocka_run_group_tests(tests, simulations_begin, simulations_end);
}
