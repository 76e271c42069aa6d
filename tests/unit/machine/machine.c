#include "daemon/machine/sysfs.h"
#include "tests/unit/machine/rig.h"

static const struct pmu *pmu_named(const struct machine *machine, const char *name)
{
        for (size_t i = 0; i < machine->n_pmus; i++)
                if (string_equal(machine->pmus[i].name, name))
                        return &machine->pmus[i];
        fail_msg("no PMU '%s'", name);
        abort();
}

static void assert_cpus(const struct machine *machine, const char *pmu, const char *expected)
{
        struct cpuset cpus;

        assert_int_equal(machine_pmu_cpus(machine, pmu_named(machine, pmu), &cpus), 0);
        CLEANUP(free) char *text = cpuset_format(&cpus);
        assert_string_equal(text, expected);
}

static void test_counters_are_found_on_every_design(void **state)
{
        static const struct {
                const struct fake_machine *machine;
                const char *pmu;
                unsigned n_programmable;
                unsigned n_fixed;
        } cases[] = {
                { &fake_intel, "cpu", 4, 3 },
                { &fake_hybrid, "cpu_core", 8, 4 },
                { &fake_hybrid, "cpu_atom", 6, 3 },
                { &fake_large, "cpu", 6, 0 },
                { &fake_arm, "armv8_pmuv3_0", 6, 1 },
                { &fake_big_little, "armv8_cortex_a72", 6, 1 },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                RIG(rig, *cases[i].machine);
                const struct pmu *pmu = pmu_named(rig.machine, cases[i].pmu);

                assert_int_equal(pmu->kind, PMU_CORE);
                assert_int_equal(pmu->n_programmable, cases[i].n_programmable);
                assert_int_equal(pmu->n_fixed, cases[i].n_fixed);
        }
}

static void test_probes_never_count_and_avoid_tasks(void **state)
{
        RIG(rig, fake_hybrid);

        assert_true(rig.fake->n_events > 0);
        assert_int_equal(rig.fake->n_open, 0);
        for (size_t i = 0; i < rig.fake->n_events; i++) {
                const struct fake_event *event = rig.fake->events[i];

                assert_true(event->group_fd >= 0 || !event->enabled);
                assert_int_equal(event->place.tid, -1);
        }
}

static void test_counters_are_found_without_privilege(void **state)
{
        CLEANUP(fake_kernel_free) struct fake_kernel *fake = fake_kernel_new(&fake_arm);

        fake->unprivileged = true;
        CLEANUP(machine_free) struct machine *machine = fake_kernel_load(fake);
        assert_int_equal(machine_core_pmu(machine)->n_programmable, 6);
}

static void test_a_probe_cut_short_leaves_the_size_unknown(void **state)
{
        CLEANUP(fake_kernel_free) struct fake_kernel *fake = fake_kernel_new(&fake_intel);

        fake_kernel_fail_open(fake, 3, -EMFILE);
        CLEANUP(machine_free) struct machine *machine = fake_kernel_load(fake);
        assert_int_equal(machine_core_pmu(machine)->n_programmable, 0);
        assert_int_equal(fake->n_open, 0);
}

static void test_without_a_pmu_nothing_is_opened(void **state)
{
        RIG(rig, fake_no_pmu);

        fake_kernel_write(rig.fake, "/proc/sys/kernel/nmi_watchdog", "1");
        assert_int_equal(rig.machine->n_core_pmus, 0);
        assert_int_equal(rig.fake->n_events, 0);
        assert_false(machine_has_watchdog(rig.machine));
}

static void test_hidden_pmus_leave_software_events(void **state)
{
        CLEANUP(fake_kernel_free) struct fake_kernel *fake = fake_kernel_new(&fake_intel);

        fake_kernel_write(fake, SYSFS_PMUS, NULL);
        CLEANUP(machine_free) struct machine *machine = fake_kernel_load(fake);
        assert_int_equal(machine->n_pmus, 1);
        assert_int_equal(machine->pmus[0].type, PERF_TYPE_SOFTWARE);
}

static void test_missing_sysfs_is_named(void **state)
{
        CLEANUP(fake_kernel_free) struct fake_kernel *fake = fake_kernel_new(&fake_intel);
        struct machine *machine = NULL;
        struct error err = { 0 };

        fake_kernel_write(fake, "/sys", NULL);
        assert_true(machine_new(&machine, &fake->kernel, &err) < 0);
        assert_contains(err.hint, "sysfs");
}

static void test_pmus_are_told_apart(void **state)
{
        RIG(rig, fake_uncore);

        assert_string_equal(rig.machine->cpu_model, "Fake Intel");
        assert_string_equal(pmu_named(rig.machine, "uncore_imc_2")->stem, "uncore_imc");
        assert_int_equal(pmu_named(rig.machine, "uncore_imc_2")->kind, PMU_UNCORE);
        assert_false(pmu_named(rig.machine, "uncore_imc_2")->unlimited);
        assert_true(pmu_named(rig.machine, "power")->unlimited);
        assert_int_equal(pmu_named(rig.machine, "msr")->kind, PMU_SOFTWARE);
        assert_cpus(rig.machine, "uncore_imc_2", "0,4");
        assert_cpus(rig.machine, "uncore_upi_0", "");
        assert_cpus(rig.machine, "msr", "0-7");
}

static void test_cpus_and_watchdog_are_read_afresh(void **state)
{
        RIG(sparse, fake_sparse);
        RIG(hybrid, fake_hybrid);

        assert_cpus(sparse.machine, "cpu", "0,2-3,8");
        fake_kernel_set_online(sparse.fake, 2, false);
        assert_cpus(sparse.machine, "cpu", "0,3,8");
        fake_kernel_set_online(hybrid.fake, 5, false);
        assert_cpus(hybrid.machine, "cpu_atom", "4,6-7");

        assert_false(machine_has_watchdog(sparse.machine));
        fake_kernel_write(sparse.fake, "/proc/sys/kernel/nmi_watchdog", "1");
        assert_true(machine_has_watchdog(sparse.machine));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_counters_are_found_on_every_design),
                cmocka_unit_test(test_probes_never_count_and_avoid_tasks),
                cmocka_unit_test(test_counters_are_found_without_privilege),
                cmocka_unit_test(test_a_probe_cut_short_leaves_the_size_unknown),
                cmocka_unit_test(test_without_a_pmu_nothing_is_opened),
                cmocka_unit_test(test_hidden_pmus_leave_software_events),
                cmocka_unit_test(test_missing_sysfs_is_named),
                cmocka_unit_test(test_pmus_are_told_apart),
                cmocka_unit_test(test_cpus_and_watchdog_are_read_afresh),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
