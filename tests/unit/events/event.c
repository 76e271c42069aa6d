#include <linux/hw_breakpoint.h>

#include "daemon/machine/sysfs.h"
#include "tests/unit/machine/rig.h"

static void test_generic_names_have_perfs_encodings(void **state)
{
        static const struct {
                const char *name;
                uint32_t type;
                uint64_t config;
        } cases[] = {
                { "cycles", 0, 0 },
                { "CPU-Cycles", 0, 0 },
                { "branches", 0, 4 },
                { "branch-misses", 0, 5 },
                { "idle-cycles-backend", 0, 8 },
                { "ref-cycles", 0, 9 },
                { "faults", 1, 2 },
                { "cs", 1, 3 },
                { "L1-dcache-loads", 3, 0x0 },
                { "l1d-read-miss", 3, 0x10000 },
                { "L1-icache-misses", 3, 0x10001 },
                { "LLC-miss-store", 3, 0x10102 },
                { "Data-TLB-speculative-load-refs", 3, 0x203 },
                { "branch-load-misses", 3, 0x10005 },
                { "node-prefetches", 3, 0x206 },
                { "r1c2", 4, 0x1c2 },
                { "R0xFFFFFFFFFFFFFFFF", 4, UINT64_MAX },
        };
        RIG(rig, fake_intel);
        size_t n_file_opens = rig.fake->n_file_opens;

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct perf_event_attr expected = { .size = sizeof(expected),
                                                    .type = cases[i].type,
                                                    .config = cases[i].config };

                assert_memory_equal(rig_attr(&rig, cases[i].name), &expected, sizeof(expected));
                assert_string_equal(rig.list.events[0].name, cases[i].name);
        }
        assert_int_equal(rig.fake->n_file_opens, n_file_opens);
}

static void test_clocks_count_nanoseconds(void **state)
{
        RIG(rig, fake_no_pmu);
        const struct pmu_event *events = rig_parse(&rig, "task-clock,cpu-clock,faults");

        assert_string_equal(events[0].unit, "ns");
        assert_string_equal(events[1].unit, "ns");
        assert_true(events[0].scale == 1);
        assert_null(events[2].unit);
}

static void test_hardware_is_unsupported_without_a_pmu(void **state)
{
        RIG(rig, fake_no_pmu);

        rig_parse(&rig, "cycles:u,LLC-loads,r1c2,cpu/event=0x3c/");
        assert_int_equal(rig.list.n_events, 4);
        for (size_t i = 0; i < rig.list.n_events; i++) {
                assert_int_equal(rig.list.events[i].n_encodings, 0);
                assert_contains(rig.list.events[i].unsupported, "no hardware PMU");
        }
}

static void test_modifiers_exclude_just_what_is_not_named(void **state)
{
        static const struct {
                const char *text;
                struct perf_event_attr attr;
        } cases[] = {
                { "cycles:u", { .exclude_kernel = 1, .exclude_hv = 1 } },
                { "cycles:k", { .exclude_user = 1, .exclude_hv = 1 } },
                { "cycles:h", { .exclude_user = 1, .exclude_kernel = 1 } },
                { "cycles:u:k", { .exclude_hv = 1 } },
                { "cycles:ukhGH", { 0 } },
                { "cycles:G", { .exclude_host = 1 } },
                { "cycles:H", { .exclude_guest = 1 } },
                { "cycles:ppD", { .precise_ip = 2, .pinned = 1 } },
                { "cpu/config=0/H", { .type = 4, .exclude_guest = 1 } },
                { "cpu/config=0/:H", { .type = 4, .exclude_guest = 1 } },
                { "{cycles:up}:kp", { .exclude_hv = 1, .precise_ip = 2 } },
        };
        RIG(rig, fake_intel);

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct perf_event_attr expected = cases[i].attr;

                expected.size = sizeof(expected);
                assert_memory_equal(rig_attr(&rig, cases[i].text), &expected, sizeof(expected));
        }
}

static void test_commas_split_only_outside_terms(void **state)
{
        static const char *const names[] = {
                "cs", "cpu/event=1,edge/u", "mem:0x1000/8:w", "a,b}/c", "cycles", "cycles"
        };
        static const unsigned groups[] = { 0, 1, 1, 1, 0, 2 };
        RIG(rig, fake_intel);

        rig_parse(&rig, " cs , { cpu/event=1,edge/u,mem:0x1000/8:w, cycles/name='a,b}/c'/ } :k ,"
                        "cycles,{cycles}");
        assert_int_equal(rig.list.n_events, ARRAY_SIZE(names));
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
                assert_string_equal(rig.list.events[i].name, names[i]);
                assert_int_equal(rig.list.events[i].group, groups[i]);
                assert_int_equal(rig.list.events[i].encodings[0].attr.exclude_hv, groups[i] == 1);
        }
}

static void test_bad_syntax_names_its_fault(void **state)
{
        static const char *const cases[][2] = {
                { "", "an event is missing" },
                { "cs,,cs", "an event is missing at byte 4" },
                { "{}", "an event is missing" },
                { "{cs", "a '}' is missing" },
                { "cs}", "closes no group" },
                { "{cs,{cs}}", "within a group" },
                { "{cs}u", "a ',' is missing" },
                { "{cs}:x", "unknown modifier 'x'" },
                { "cpu/event=1", "closing '/'" },
                { "cpu/event=1/U", "unknown modifier 'U'" },
                { "cycles:U", "unknown modifier 'U'" },
                { "r1c2:", "no modifier" },
                { "cycles:pppp", "more than 3" },
                { "r10000000000000000", "more than 64 bits" },
                { "iTLB-stores", "unknown event" },
                { "LLC-", "unknown event" },
                { "cycles/edge/", "no term but name=" },
                { "cycles/period=0/", "period= takes a number" },
                { "cycles/period=5,freq=5/", "one period= or freq=" },
                { "mem:main", "address" },
                { "mem:0x1000:wx", "access" },
                { "mem:0x1000/3", "length" },
                { "mem:0x1002", "multiple" },
        };
        RIG(rig, fake_intel);

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
                rig_refuse(&rig, cases[i][0], cases[i][1]);
}

static void test_typos_get_the_nearest_name(void **state)
{
        static const char *const cases[][2] = {
                { "cycels:u", "'cycles'" },
                { "migration", "'migrations'" },
                { "L1-dcache-lod-misses", "'L1-dcache-load-misses'" },
                { "energy-pgk", "'energy-pkg'" },
                { "sched:sched_swich", "'sched:sched_switch'" },
                { "shed:sched_switch", "'sched:sched_switch'" },
                { "zzzzzzzz", "pmuctl list" },
        };
        RIG(rig, fake_uncore);

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
                assert_contains(rig_refuse(&rig, cases[i][0], "unknown event"), cases[i][1]);
}

static void test_a_failure_leaves_the_list_alone(void **state)
{
        RIG(rig, fake_intel);

        rig_parse(&rig, "{cs,faults}");
        assert_true(event_list_parse(&rig.list, rig.machine, "{cs,cs},nope", &rig.err) < 0);
        assert_int_equal(rig.list.n_events, 2);
        assert_int_equal(rig.list.n_groups, 1);
}

static void test_lists_have_limits(void **state)
{
        char text[LIMIT_EVENT_BYTES + 2] = "";
        RIG(rig, fake_no_pmu);

        for (size_t i = 0; i < LIMIT_EVENTS; i++)
                assert_int_equal(event_list_parse(&rig.list, rig.machine, "cs", &rig.err), 0);
        assert_true(event_list_parse(&rig.list, rig.machine, "cs", &rig.err) < 0);
        assert_int_equal(rig.err.kind, ERROR_LIMIT);

        memset(text, 'x', sizeof(text) - 1);
        assert_true(rig_try(&rig, text) < 0);
        assert_int_equal(rig.err.kind, ERROR_LIMIT);
}

static void test_hybrid_events_go_to_each_type_of_core(void **state)
{
        RIG(rig, fake_hybrid);
        const struct pmu_event *events =
                rig_parse(&rig, "instructions,LLC-loads,r1c2,cpu_atom/branches/,slots");

        for (size_t i = 0; i < 3; i++)
                assert_int_equal(events[i].n_encodings, 2);
        assert_int_equal(events[0].encodings[0].attr.config, 0x400000001);
        assert_int_equal(events[0].encodings[1].attr.config, 0xa00000001);
        assert_int_equal(events[1].encodings[1].attr.config, 0xa00000002);
        assert_int_equal(events[2].encodings[1].attr.type, 10);
        assert_int_equal(events[3].n_encodings, 1);
        assert_int_equal(events[3].encodings[0].attr.config, 0xa00000004);
        assert_int_equal(events[4].n_encodings, 1);
        assert_string_equal(rig_refuse(&rig, "cpu/event=1/", "unknown PMU"),
                            "Did you mean 'cpu_core'?");
}

static void test_old_arm_kernels_get_each_pmus_own_event(void **state)
{
        RIG(rig, fake_big_little);
        const struct pmu_event *events = rig_parse(&rig, "cycles,bus-cycles,ref-cycles");

        assert_int_equal(events[0].n_encodings, 2);
        for (size_t i = 0; i < 2; i++) {
                assert_int_equal(events[0].encodings[i].attr.type, 8 + i);
                assert_int_equal(events[0].encodings[i].attr.config, 0x11);
                assert_int_equal(events[0].encodings[i].fixed_counter, 1);
                assert_int_equal(events[1 + i].n_encodings, 0);
                assert_non_null(events[1 + i].unsupported);
        }
}

static void test_an_arm_number_that_a_core_lacks_is_unsupported(void **state)
{
        RIG(rig, fake_big_little);
        const struct pmu_event *events = rig_parse(&rig, "r4,r1d,armv8_cortex_a53/event=0x1d/,"
                                                         "armv8_cortex_a72/event=0x1d/,r8,r0,rc0");

        for (size_t i = 0; i < 3; i++) {
                assert_int_equal(events[i].n_encodings, 0);
                assert_contains(events[i].unsupported, "does not implement");
        }
        for (size_t i = 3; i < 7; i++)
                assert_null(events[i].unsupported);
}

static void test_fixed_counters_follow_the_encoding(void **state)
{
        static const struct {
                const struct fake_machine *machine;
                const char *text;
                uint32_t counter;
        } cases[] = {
                { &fake_intel, "cycles", 1 },
                { &fake_intel, "r3c", 1 },
                { &fake_intel, "cpu/event=0x3c,cmask=1/", 0 },
                { &fake_intel, "cpu/instructions/", FIXED_INSTRUCTIONS },
                { &fake_intel, "L1-dcache-loads", 0 },
                { &fake_hybrid, "topdown-bad-spec", FIXED_TOPDOWN << 1 },
                { &fake_arm, "cycles", 1 },
                { &fake_arm, "instructions", 0 },
                { &fake_large, "cycles", 0 },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                RIG(rig, *cases[i].machine);

                assert_int_equal(rig_parse(&rig, cases[i].text)->encodings[0].fixed_counter,
                                 cases[i].counter);
        }
}

static void test_tracepoints_are_found_by_name(void **state)
{
        RIG(rig, fake_no_pmu);
        const struct perf_event_attr *attr = rig_attr(&rig, "SCHED:Sched_Switch:k");

        assert_int_equal(attr->type, PERF_TYPE_TRACEPOINT);
        assert_int_equal(attr->config, 316);
        rig_refuse(&rig, "sched:enable", "unknown event");
        rig_refuse(&rig, "..:events", "unknown event");
        rig_refuse(&rig, "sched:..", "unknown event");

        fake_kernel_write(rig.fake, SYSFS_TRACEPOINTS, NULL);
        assert_contains(rig_parse(&rig, "sched:sched_switch")->unsupported, "tracefs");
        assert_non_null(rig.list.events[0].restricted);
}

static void test_breakpoints_have_perfs_defaults(void **state)
{
        RIG(rig, fake_no_pmu);
        const struct perf_event_attr *attr = rig_attr(&rig, "mem:0x1000:u");

        assert_int_equal(attr->bp_addr, 0x1000);
        assert_int_equal(attr->bp_type, HW_BREAKPOINT_RW);
        assert_int_equal(attr->bp_len, 4);
        assert_true(attr->exclude_kernel);
        assert_int_equal(rig_attr(&rig, "mem:4099:x")->bp_len, sizeof(long));
        assert_int_equal(rig_attr(&rig, "mem:4099/1:w")->bp_type, HW_BREAKPOINT_W);
}

static void test_only_operators_may_look_beyond_their_threads(void **state)
{
        static const char *const allowed[] = {
                "cs",        "cycles:kp",    "r5301c2", "cpu/event=1,inv,cmask=2,edge/",
                "mem-loads", "mem:0x1000:w",
        };
        static const char *const restricted[] = {
                "cs:D",
                "{cs,faults}:D",
                "sched:sched_switch",
                "tracepoint/config=316/",
                "msr/tsc/",
                "energy-pkg",
                "imc/event=1/",
                "cpu/event=0x3c,any/",
                "r20003c",
                "cpu/config=0x8003c/",
                "cpu/event=1,config2=1/",
                "mem:0xffffffff81000000:x",
                "breakpoint/config1=0xffffffff81000000/",
        };
        RIG(rig, fake_uncore);

        for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
                if (rig_parse(&rig, allowed[i])->restricted)
                        fail_msg("%s is restricted", allowed[i]);
        for (size_t i = 0; i < ARRAY_SIZE(restricted); i++)
                if (!rig_parse(&rig, restricted[i])->restricted)
                        fail_msg("%s is not restricted", restricted[i]);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_generic_names_have_perfs_encodings),
                cmocka_unit_test(test_clocks_count_nanoseconds),
                cmocka_unit_test(test_hardware_is_unsupported_without_a_pmu),
                cmocka_unit_test(test_modifiers_exclude_just_what_is_not_named),
                cmocka_unit_test(test_commas_split_only_outside_terms),
                cmocka_unit_test(test_bad_syntax_names_its_fault),
                cmocka_unit_test(test_typos_get_the_nearest_name),
                cmocka_unit_test(test_a_failure_leaves_the_list_alone),
                cmocka_unit_test(test_lists_have_limits),
                cmocka_unit_test(test_hybrid_events_go_to_each_type_of_core),
                cmocka_unit_test(test_old_arm_kernels_get_each_pmus_own_event),
                cmocka_unit_test(test_an_arm_number_that_a_core_lacks_is_unsupported),
                cmocka_unit_test(test_fixed_counters_follow_the_encoding),
                cmocka_unit_test(test_tracepoints_are_found_by_name),
                cmocka_unit_test(test_breakpoints_have_perfs_defaults),
                cmocka_unit_test(test_only_operators_may_look_beyond_their_threads),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
