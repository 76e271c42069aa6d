/* Vendor tables, from tests/tables, on the simulated machines. */
#include "daemon/events/catalog.h"
#include "daemon/machine/vendor/libpfm.h"
#include "tests/unit/machine/rig.h"

static void use_tables(struct rig *rig, const char *cpuid)
{
        if (cpuid)
                assert_int_equal(string_set(&rig->machine->cpuid, cpuid), 0);
        libpfm_free(steal(rig->machine->libpfm));
        assert_int_equal(
                table_cache_set_directory(rig->machine->tables, SOURCE_ROOT "/tests/tables"), 0);
}

static void test_keys_become_terms(void **state)
{
        static const struct {
                const char *name;
                uint64_t config;
                uint64_t config1;
        } cases[] = {
                { "loads.hit", 0x1d1 },
                { "LOADS.STALL", 0x48404a3 },
                { "LOADS.REMOTE", 0x12a, 0x730000001 },
                { "LOADS.SLOW", 0x1cd, 0x80 },
                { "INST_RETIRED.ANY", 0xc0 },
                { "CLOCK.REF", 0x300 },
                { "cpu/loads.hit,umask=0x80,cmask=1/", 0x10080d1 },
                { "LOADS.HIT/cmask=2/u", 0x20001d1 },
                /* sysfs comes first. */
                { "mem-loads", 0x1cd, 3 },
        };
        RIG(rig, FAKE_REPORTED("intel-server"));

        use_tables(&rig, NULL);
        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                assert_int_equal(rig_attr(&rig, cases[i].name)->config, cases[i].config);
                assert_int_equal(rig_attr(&rig, cases[i].name)->config1, cases[i].config1);
        }
        assert_true(rig_parse(&rig, "LOADS.SLOW")->needs_precision);
}

static void test_a_unit_names_its_pmus(void **state)
{
        RIG(server, FAKE_REPORTED("intel-server"));
        RIG(hybrid, FAKE_REPORTED("intel-hybrid"));

        use_tables(&server, NULL);
        const struct pmu_event *event = rig_parse(&server, "UNC_M.READS");
        assert_int_equal(event->n_encodings, 2);
        assert_true(event->scale == 64 && event->restricted);
        assert_contains(rig_parse(&server, "UNC_CHA.TICKS")->unsupported, "no 'CHA' PMU");
        assert_true(table_pmu_matches("cha", "uncore_cha_10") &&
                    !table_pmu_matches("cha_1", "uncore_cha_10"));
        assert_false(table_pmu_matches("iMC", "uncore_imc_free_running_0"));

        use_tables(&hybrid, NULL);
        event = rig_parse(&hybrid, "LOADS.HIT");
        assert_int_equal(event->n_encodings, 2);
        assert_int_equal(event->encodings[0].attr.config, 0x1d1);
        assert_int_equal(event->encodings[1].attr.config, 0x2d1);
        assert_string_equal(rig_parse(&hybrid, "LOADS.SMALL")->encodings[0].pmu->name, "cpu_atom");
}

static void test_amd_splits_its_codes_and_arm_refers_to_standard_events(void **state)
{
        RIG(amd, FAKE_REPORTED("amd"));
        RIG(arm, FAKE_REPORTED("neoverse"));

        use_tables(&amd, NULL);
        assert_int_equal(rig_attr(&amd, "dispatch.empty")->config, 0x1000001a0);
        use_tables(&arm, NULL);
        assert_int_equal(rig_attr(&arm, "loads_read")->config, 0x40);
        rig_refuse(&arm, "not_in_this_core", "unknown event");
        rig_refuse(&arm, "ddr.reads", "unknown event");
}

static void test_a_broken_entry_costs_only_itself(void **state)
{
        RIG(rig, FAKE_REPORTED("intel-server"));

        use_tables(&rig, "GenuineIntel-6-8F-2");
        assert_int_equal(rig_attr(&rig, "GOOD.FIRST")->config, 1);
        assert_int_equal(rig_attr(&rig, "GOOD.LAST")->config, 3);
        rig_refuse(&rig, "BAD.CODE",
                   "broken/some.json:3: BAD.CODE: EventCode 'one' is not a number");
        rig_refuse(&rig, "BAD.JSON", "broken/some.json:4: BAD.JSON: the entry is not JSON");
        rig_refuse(&rig, "BAD.MASK", "broken/some.json: BAD.MASK: 0x100 is too big");
}

static void test_an_unknown_name_says_how_to_get_tables(void **state)
{
        RIG(rig, FAKE_REPORTED("intel-server"));

        use_tables(&rig, "GenuineIntel-6-1-1");
        assert_contains(rig_refuse(&rig, "loads.hit", "unknown event"), "pmud-install-tables");
        assert_contains(rig.err.hint, "lack processor 'GenuineIntel-6-1-1'");
        use_tables(&rig, "GenuineIntel-6-CF-2");
        assert_string_equal(rig_refuse(&rig, "loads.hot", "unknown event"),
                            "Did you mean 'LOADS.HIT'?");
}

static void assert_listed(struct rig *rig, struct catalog_query query, const char *name,
                          const char *description)
{
        struct catalog_page page;

        query.limit = 10;
        assert_int_equal(catalog_list(&page, rig->machine, &query, &rig->err), 0);
        assert_true(page.n_entries > 0);
        assert_string_equal(page.entries[0].name, name);
        assert_contains(page.entries[0].description, description);
        catalog_page_clear(&page);
}

static void test_a_listing_describes_events_for_this_maker(void **state)
{
        RIG(intel, FAKE_REPORTED("intel-server"));
        RIG(amd, FAKE_REPORTED("amd"));

        use_tables(&intel, NULL);
        use_tables(&amd, NULL);
        assert_listed(&intel, (struct catalog_query){ "THEIR LINE", true }, "LOADS.HIT", "Loads");
        assert_listed(&intel, (struct catalog_query){ "level cache", true, "vendor" }, "CLOCK.REF",
                      "");
        assert_listed(&intel, (struct catalog_query){ "cache-ref" }, "cache-references",
                      "last-level");
        assert_listed(&amd, (struct catalog_query){ "cache-ref" }, "cache-references", "level 2");
}

static void test_a_pmu_that_appears_later_is_found(void **state)
{
        RIG(rig, fake_intel);

        assert_ptr_equal(machine_current(rig.machine), rig.machine);
        fake_kernel_write(rig.fake, SYSFS_PMUS "/late/type", "77");
        fake_kernel_write(rig.fake, SYSFS_PMUS "/late/format/event", "config:0-7");
        rig_refuse(&rig, "late/event=1/", "unknown PMU");

        const struct machine *now = machine_current(rig.machine);
        assert_int_equal(event_list_parse(&rig.list, now, "late/event=1/", &rig.err), 0);
        assert_int_equal(rig.list.events[0].encodings[0].attr.type, 77);
        assert_ptr_equal(machine_current(rig.machine), now);

        fake_kernel_write(rig.fake, SYSFS_PMUS "/late", NULL);
        assert_null(machine_find_pmu(machine_current(rig.machine), 77));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_keys_become_terms),
                cmocka_unit_test(test_a_unit_names_its_pmus),
                cmocka_unit_test(test_amd_splits_its_codes_and_arm_refers_to_standard_events),
                cmocka_unit_test(test_a_broken_entry_costs_only_itself),
                cmocka_unit_test(test_an_unknown_name_says_how_to_get_tables),
                cmocka_unit_test(test_a_listing_describes_events_for_this_maker),
                cmocka_unit_test(test_a_pmu_that_appears_later_is_found),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
