#include "daemon/events/catalog.h"
#include "daemon/machine/vendor/libpfm.h"
#include "tests/unit/machine/rig.h"

static void page_cleanup(struct catalog_page *page)
{
        catalog_page_clear(page);
}

/* Without vendor names, which depend on the machine that runs the test. */
static struct catalog_page list(struct rig *rig, struct catalog_query query)
{
        struct catalog_page page;

        libpfm_free(steal(rig->machine->libpfm));
        query.limit = query.limit ?: 1000;
        assert_int_equal(catalog_list(&page, rig->machine, &query, &rig->err), 0);
        assert_int_equal(rig->fake->n_open, 0);
        return page;
}

static const struct catalog_entry *entry_named(const struct catalog_page *page, const char *name)
{
        for (size_t i = 0; i < page->n_entries; i++)
                if (string_equal(page->entries[i].name, name))
                        return &page->entries[i];
        fail_msg("'%s' is not listed", name);
        abort();
}

static void test_entries_say_whether_they_work(void **state)
{
        RIG(rig, fake_uncore);
        CLEANUP(page) struct catalog_page page = list(&rig, (struct catalog_query){ 0 });

        assert_null(entry_named(&page, "cycles")->reason);
        assert_string_equal(entry_named(&page, "cycles")->aliases, "cpu-cycles");
        assert_contains(entry_named(&page, "stalled-cycles-backend")->reason, "does not have");
        assert_contains(entry_named(&page, "uncore_upi/clockticks/")->reason, "no CPU online");
        assert_contains(entry_named(&page, "uncore_cha/core_lookups/")->reason, "needs a value");
        assert_null(entry_named(&page, "uncore_imc/cas_count_read/")->reason);
        assert_string_equal(entry_named(&page, "uncore_imc/cas_count_read/")->unit, "MiB");
        assert_true(entry_named(&page, "uncore_imc/cas_count_read/")->restricted);
        assert_true(entry_named(&page, "sched:sched_switch")->restricted);
}

static void test_topdown_events_work_where_slots_does(void **state)
{
        RIG(rig, fake_hybrid);
        CLEANUP(page) struct catalog_page page = list(&rig, (struct catalog_query){ 0 });

        assert_null(entry_named(&page, "cpu_core/topdown-retiring/")->reason);
}

static void test_every_listed_name_parses(void **state)
{
        RIG(rig, fake_hybrid);
        CLEANUP(page) struct catalog_page page = list(&rig, (struct catalog_query){ 0 });

        for (size_t i = 0; i < page.n_entries; i++)
                assert_true(rig_parse(&rig, page.entries[i].name)->n_encodings > 0);
}

static void test_a_match_is_a_glob_or_a_part(void **state)
{
        static const struct {
                struct catalog_query query;
                size_t n_entries;
        } cases[] = {
                { { .match = "CLOCK" }, 2 + 4 },   { { .match = "*-CLOCK" }, 2 },
                { { .match = "idle-cycles" }, 2 }, { { .match = "cas_count_read" }, 1 },
                { { .match = "sched:" }, 2 },      { { .match = "sched:", .for_user = true }, 0 },
        };
        RIG(rig, fake_uncore);

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                CLEANUP(page) struct catalog_page page = list(&rig, cases[i].query);

                assert_int_equal(page.n_entries, cases[i].n_entries);
        }
}

static void test_pages_add_up_to_the_whole(void **state)
{
        RIG(rig, fake_uncore);
        CLEANUP(page) struct catalog_page whole = list(&rig, (struct catalog_query){ 0 });
        struct catalog_query query = { .limit = 7 };
        size_t n_seen = 0;

        do {
                CLEANUP(page) struct catalog_page page = list(&rig, query);

                assert_in_range(page.n_entries, 1, 7);
                for (size_t i = 0; i < page.n_entries; i++)
                        assert_string_equal(page.entries[i].name, whole.entries[n_seen++].name);
                query.cursor = page.next;
        } while (query.cursor);
        assert_int_equal(n_seen, whole.n_entries);
}

static void test_a_dead_helper_is_not_blamed_on_an_event(void **state)
{
        struct catalog_query query = { .match = "page-faults", .limit = 10 };
        struct catalog_page page;
        RIG(rig, fake_no_pmu);

        fake_kernel_fail_open(rig.fake, 1, -EPIPE);
        assert_true(catalog_list(&page, rig.machine, &query, &rig.err) < 0);
        assert_int_equal(rig.err.kind, ERROR_INTERNAL);
}

static void test_features_are_those_that_open(void **state)
{
        struct features features;
        RIG(bare, fake_no_pmu);
        RIG(arm, fake_arm);

        features_probe(&features, bare.machine);
        assert_true(features.software && features.cpus && features.tracepoints);
        assert_false(features.hardware || features.user_read || features.vendor_events);
        assert_int_equal(features.max_sample_rate_hz, 100000);

        arm.fake->unprivileged = true;
        fake_kernel_write(arm.fake, "/proc/sys/kernel/perf_user_access", "1");
        fake_kernel_write(arm.fake, "/proc/sys/kernel/perf_event_paranoid", "-1");
        features_probe(&features, arm.machine);
        assert_true(features.hardware && features.user_read && features.breakpoints);
        assert_false(features.cpus || features.cgroups);
        assert_int_equal(features.paranoid, -1);
        assert_int_equal(bare.fake->n_open + arm.fake->n_open, 0);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_entries_say_whether_they_work),
                cmocka_unit_test(test_topdown_events_work_where_slots_does),
                cmocka_unit_test(test_every_listed_name_parses),
                cmocka_unit_test(test_a_match_is_a_glob_or_a_part),
                cmocka_unit_test(test_pages_add_up_to_the_whole),
                cmocka_unit_test(test_a_dead_helper_is_not_blamed_on_an_event),
                cmocka_unit_test(test_features_are_those_that_open),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
