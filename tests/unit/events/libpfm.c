/* The real libpfm4, told that this is a Skylake. The encodings are from Intel's manual. */
#include <dlfcn.h>
#include <stdio.h>

#include "daemon/events/catalog.h"
#include "tests/unit/machine/rig.h"

static bool library_is_loaded(void)
{
        void *handle = dlopen("libpfm.so.4", RTLD_NOW | RTLD_NOLOAD);

        if (handle)
                dlclose(handle);
        return handle;
}

static void test_vendor_names_encode_without_exclusions(void **state)
{
        const struct perf_event_attr expected = { .size = sizeof(expected),
                                                  .type = PERF_TYPE_RAW,
                                                  .config = 0x01d1 };
        RIG(rig, fake_intel);

        assert_memory_equal(rig_attr(&rig, "mem_load_retired.l1_hit"), &expected, sizeof(expected));
        assert_memory_equal(rig_attr(&rig, "skl::MEM_LOAD_RETIRED:L1_HIT"), &expected,
                            sizeof(expected));
        assert_true(rig_attr(&rig, "MEM_LOAD_RETIRED:L1_HIT:u")->exclude_kernel);
        assert_true(rig_attr(&rig, "MEM_LOAD_RETIRED:L1_HIT:u=1")->exclude_kernel);
        assert_int_equal(rig_attr(&rig, "MEM_LOAD_RETIRED:L1_HIT:c=2")->config, 0x20001d1);
}

static void test_vendor_names_cannot_get_round_restrictions(void **state)
{
        RIG(rig, fake_intel);

        assert_null(rig_parse(&rig, "UNHALTED_CORE_CYCLES")->restricted);
        assert_non_null(rig_parse(&rig, "UNHALTED_CORE_CYCLES:t")->restricted);
}

static void test_vendor_names_are_unsupported_without_a_pmu(void **state)
{
        RIG(rig, fake_no_pmu);

        assert_non_null(rig_parse(&rig, "mem_load_retired.l1_hit")->unsupported);
}

static void test_vendor_typos_get_the_nearest_name(void **state)
{
        RIG(rig, fake_intel);

        assert_contains(rig_refuse(&rig, "mem_load_retired.l1_hti", "vendor event"),
                        "MEM_LOAD_RETIRED.L1_HIT");
}

static void test_the_library_is_in_memory_only_during_a_call(void **state)
{
        struct catalog_query query = { .match = "mem_load_retired.l1_*", .limit = 100 };
        struct catalog_page page;
        RIG(rig, fake_intel);

        assert_false(library_is_loaded());
        assert_int_equal(catalog_list(&page, rig.machine, &query, &rig.err), 0);
        assert_false(library_is_loaded());

        assert_int_equal(page.n_entries, 2);
        assert_string_equal(page.entries[0].kind, "vendor");
        assert_null(page.entries[0].reason);
        catalog_page_clear(&page);
}

static void *parse_repeatedly(void *machine)
{
        CLEANUP(event_list_clear) struct event_list list = { 0 };
        struct error err = { 0 };

        for (int i = 0; i < 10; i++)
                if (event_list_parse(&list, machine, "mem_load_retired.l1_hit", &err) < 0)
                        return NULL;
        return machine;
}

static void test_threads_share_the_library(void **state)
{
        RIG(rig, fake_intel);
        pthread_t threads[3];

        for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
                assert_int_equal(pthread_create(&threads[i], NULL, parse_repeatedly, rig.machine),
                                 0);
        for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
                void *result = NULL;

                pthread_join(threads[i], &result);
                assert_non_null(result);
        }
}

static bool library_knows_skylake(void)
{
        RIG(rig, fake_no_pmu);

#ifdef __x86_64__
        return rig.machine->libpfm;
#else
        return false;
#endif
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_vendor_names_encode_without_exclusions),
                cmocka_unit_test(test_vendor_names_cannot_get_round_restrictions),
                cmocka_unit_test(test_vendor_names_are_unsupported_without_a_pmu),
                cmocka_unit_test(test_vendor_typos_get_the_nearest_name),
                cmocka_unit_test(test_the_library_is_in_memory_only_during_a_call),
                cmocka_unit_test(test_threads_share_the_library),
        };

        if (!library_knows_skylake()) {
                puts("skipped: these tests need a build with libpfm4, on x86-64");
                return 77;
        }
        setenv("LIBPFM_FORCE_PMU", "skl", 1);
        return cmocka_run_group_tests(tests, NULL, NULL);
}
