#include "daemon/machine/sysfs.h"
#include "tests/unit/machine/rig.h"

static void test_terms_land_in_their_fields(void **state)
{
        RIG(rig, fake_intel);

        assert_int_equal(rig_attr(&rig, "CPU/Event=0xc2, umask=1,edge,cmask=16/")->config,
                         0x100401c2);
        assert_int_equal(rig_attr(&rig, "cpu/umask=1,config=0xc2/")->config, 0x1c2);
        assert_int_equal(rig_attr(&rig, "cpu/r1c2,inv/")->config, 0x8001c2);
        assert_int_equal(rig_attr(&rig, "cpu/config2=7/")->config2, 7);
        assert_int_equal(rig_attr(&rig, "cpu/offcore_rsp=0xffffffffffffffff/")->config1,
                         UINT64_MAX);
        assert_string_equal(rig_parse(&rig, "cpu/event=1,name=Mine/u")->name, "Mine");
}

static void test_a_split_field_takes_the_high_bits_apart(void **state)
{
        RIG(rig, fake_large);

        assert_int_equal(rig_attr(&rig, "cpu/event=0x28f,umask=3/")->config, 0x20000038f);
        assert_null(rig.list.events[0].restricted);
        assert_contains(rig_refuse(&rig, "cpu/event=0x1000/", "too big"), "0xfff");
}

static void test_terms_override_an_alias_wherever_they_stand(void **state)
{
        RIG(rig, fake_intel);

        assert_int_equal(rig_attr(&rig, "MEM-LOADS")->config1, 3);
        assert_int_equal(rig_attr(&rig, "cpu/mem-loads,ldlat=4/")->config1, 4);
        assert_int_equal(rig_attr(&rig, "cpu/ldlat=4,mem-loads/")->config1, 4);
        assert_int_equal(rig_attr(&rig, "cpu/ref-cycles/")->config, 0x300);
}

static void test_a_parameter_must_be_given(void **state)
{
        RIG(rig, fake_uncore);

        assert_contains(rig_refuse(&rig, "core_lookups", "needs a value for 'core'"), "core=N");
        assert_int_equal(rig_attr(&rig, "cha/core_lookups,core=3/")->config2, 0x30);
}

static void test_a_unit_counts_on_all_its_boxes_and_scales_once(void **state)
{
        static const char *const spellings[] = {
                "uncore_imc/cas_count_read/",
                "IMC/cas_count_read/",
                "uncore_imc_?/cas_count_read/",
                "cas_count_read",
        };
        RIG(rig, fake_uncore);

        for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
                const struct pmu_event *event = rig_parse(&rig, spellings[i]);

                assert_int_equal(event->n_encodings, 3);
                assert_int_equal(event->encodings[2].attr.type, 22);
                assert_int_equal(event->encodings[2].attr.config, 0x304);
                assert_string_equal(event->unit, "MiB");
                assert_true(event->scale == 64.0 / (1 << 20));
        }
        assert_int_equal(rig_attr(&rig, "uncore_imc_1/event=4/")->type, 21);
        assert_true(rig.list.events[0].scale == 1);
        assert_int_equal(rig_parse(&rig, "imc/event=4/")->n_encodings, 3);
}

static void test_different_things_are_never_added_up(void **state)
{
        RIG(rig, fake_uncore);

        assert_contains(rig_refuse(&rig, "clockticks", "several PMUs"), "uncore_cha/clockticks/");
        fake_kernel_write(rig.fake, SYSFS_PMUS "/uncore_imc_1/events/cas_count_read.scale", "2");
        rig_refuse(&rig, "cas_count_read", "different units");
}

static void test_bad_terms_name_their_fault(void **state)
{
        static const char *const cases[][3] = {
                { "cpu/umsak=1/", "no term or event 'umsak'", "'umask'" },
                { "cpu/mem-lods/", "no term or event", "'mem-loads'" },
                { "cpu/zzzzzz/", "no term or event", "any, cmask, edge" },
                { "cpu/event=1,nonsense=9/", "no term or event", "period" },
                { "cpu/event=-1/", "takes a number", "0x" },
                { "cpu/event=/", "takes a number", "" },
                { "cpu/edge=2/", "too big", "0x1" },
                { "cpu/config=0x10000000000000000/", "too big", "" },
                { "cpu/event=1,EVENT=2/", "twice", "" },
                { "cpu/event=1,/", "no name", "" },
                { "cpu/name=/", "name=", "" },
                { "cpu/mem-loads,instructions/", "two events", "" },
                { "powr/energy-pkg/", "unknown PMU", "'power'" },
                { "power/energy-pkg.scale/", "no term or event", "" },
                { "power/../", "no term or event", "" },
                { "../event=1/", "unknown PMU", "" },
        };
        RIG(rig, fake_uncore);

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
                assert_contains(rig_refuse(&rig, cases[i][0], cases[i][1]), cases[i][2]);
}

static void test_what_sysfs_garbles_is_not_guessed_at(void **state)
{
        RIG(rig, fake_uncore);

        fake_kernel_write(rig.fake, SYSFS_PMUS "/power/events/energy-pkg.scale", "many");
        fake_kernel_write(rig.fake, SYSFS_PMUS "/cpu/format/edge", "config3:0");
        assert_int_equal(rig_try(&rig, "energy-pkg"), -EOPNOTSUPP);
        assert_int_equal(rig_try(&rig, "cpu/edge/"), -EOPNOTSUPP);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_terms_land_in_their_fields),
                cmocka_unit_test(test_a_split_field_takes_the_high_bits_apart),
                cmocka_unit_test(test_terms_override_an_alias_wherever_they_stand),
                cmocka_unit_test(test_a_parameter_must_be_given),
                cmocka_unit_test(test_a_unit_counts_on_all_its_boxes_and_scales_once),
                cmocka_unit_test(test_different_things_are_never_added_up),
                cmocka_unit_test(test_bad_terms_name_their_fault),
                cmocka_unit_test(test_what_sysfs_garbles_is_not_guessed_at),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
