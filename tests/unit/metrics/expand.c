#include "daemon/metrics/expand.h"
#include "daemon/metrics/listing.h"
#include "tests/unit/machine/rig.h"

struct order {
        const char *events;
        /* Separated by commas. */
        const char *metrics;
        /* More definitions. */
        const char *file;
        bool on_cpus;
        bool is_sampled;
        bool auto_metrics;
        enum fit fit;
        unsigned turn;
};

static struct config *config_of(struct order order)
{
        CLEANUP(free) char *names = strdup(order.metrics ?: "");
        struct config *config = calloc(1, sizeof(*config));

        config->target.children = true;
        config->auto_metrics = order.auto_metrics;
        config->fit = order.fit;
        config->turn = order.turn;
        config->target.kind = order.on_cpus ? TARGET_CPUS : TARGET_PID;
        config->target.all_cpus = true;
        if (order.events)
                *ARRAY_APPEND(config->events, config->n_events) =
                        (struct event_request){ .text = strdup(order.events),
                                                .period = order.is_sampled ? 100000 : 0 };
        for (char *rest = names; rest && *rest;)
                *ARRAY_APPEND(config->metrics, config->n_metrics) = strdup(strsep(&rest, ","));
        return config;
}

/* Arranged, so the fake kernel has accepted every group. NULL if the metrics are refused. */
static struct plan *plan_of(struct rig *rig, struct order order)
{
        const struct place place = { .cpu = -1, .tid = order.on_cpus ? -1 : 7, .cgroup_fd = -1 };
        CLEANUP(config_free) struct config *config = config_of(order);
        CLEANUP(plan_free) struct plan *plan = NULL;
        struct definitions *definitions = NULL;
        struct metric_library *library = NULL;
        const char *file = order.file ?: "{}";

        assert_int_equal(
                table_cache_set_directory(rig->machine->tables, SOURCE_ROOT "/tests/tables"), 0);
        assert_int_equal(definitions_load(&definitions, NULL, &rig->err), 0);
        assert_int_equal(definitions_read(definitions, "test", file, strlen(file), &rig->err), 0);
        assert_int_equal(metric_library_new(&library, definitions), 0);
        assert_int_equal(plan_new(&plan, rig->machine, config, place, &rig->err), 0);
        int r = metrics_expand(plan, library, rig->machine, config, &rig->err);
        metric_library_free(library);
        if (r < 0)
                return NULL;

        if (plan_arrange(plan, rig->machine, config, place, &rig->err) < 0)
                fail_msg("%s", rig->err.message);
        assert_int_equal(rig->fake->n_open, 0);
        return steal(plan);
}

/* The events, with a letter after each that is in a group, and then the metrics. */
static void assert_plan(struct rig *rig, struct order order, const char *expected)
{
        CLEANUP(plan_free) struct plan *plan = plan_of(rig, order);
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        char letters[2 * LIMIT_EVENTS] = "";
        char next_letter = 'a';

        assert_non_null(plan);
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];

                if (event->group && !letters[event->group])
                        letters[event->group] = next_letter++;
                buffer_add_text(&text, event->name);
                if (event->group)
                        buffer_add_format(&text, "(%c)", letters[event->group]);
                buffer_add_text(&text, " ");
        }
        for (size_t i = 0; i < plan->n_metrics; i++)
                buffer_add_format(&text, "| %s: %s ", plan->metrics[i].name,
                                  plan->metrics[i].formula ?: plan->metrics[i].reason);
        buffer_resize(&text, text.size - 1);
        assert_string_equal(text.data, expected);
}

static void test_a_metric_brings_its_events_as_one_group(void **state)
{
        RIG(rig, fake_hybrid);

        assert_plan(&rig, (struct order){ .metrics = "IPC,ipc" },
                    "instructions(a) cycles(a) | ipc: [0] / [1]");
        assert_plan(&rig, (struct order){ .metrics = "ipc:u" },
                    "instructions:u(a) cycles:u(a) | ipc:u: [0] / [1]");
        assert_plan(&rig, (struct order){ .metrics = "ghz" }, "cycles task-clock | ghz: [0] / [1]");
}

static void test_events_that_were_asked_for_are_reused(void **state)
{
        RIG(rig, fake_intel);

        assert_plan(&rig, (struct order){ "cs,CPU-cycles,instructions:u", "ipc,cpi" },
                    "cs CPU-cycles(a) instructions:u instructions(a) "
                    "| ipc: [3] / [1] | cpi: [1] / [3]");
        assert_plan(&rig, (struct order){ "cpu-clock", "cpus_utilized" },
                    "cpu-clock | cpus_utilized: [0] / 1e9 / seconds");
        assert_plan(&rig, (struct order){ "cycles", "ipc", .is_sampled = true },
                    "cycles instructions(a) cycles(a) | ipc: [1] / [2]");
}

static void test_groups_merge_only_while_they_fit(void **state)
{
        const struct order order = { "{cycles,r1,r2,r3,r4}", "ipc,branch_mpki" };
        RIG(rig, fake_intel);

        assert_plan(&rig, order,
                    "cycles(a) r1(a) r2(a) r3(a) r4(a) instructions(a) branch-misses(b) "
                    "instructions(b) | ipc: [5] / [0] | branch_mpki: 1000 * [6] / [7]");

        fake_kernel_write(rig.fake, "/proc/sys/kernel/nmi_watchdog", "1");
        assert_plan(&rig, (struct order){ order.events, "ipc" },
                    "cycles(a) r1(a) r2(a) r3(a) r4(a) instructions(b) cycles(b) | ipc: [5] / [6]");
}

static void test_slots_leads_the_topdown_events(void **state)
{
        RIG(rig, fake_hybrid);

        assert_plan(&rig, (struct order){ .metrics = "retiring,backend_bound" },
                    "cpu_core/slots/(a) cpu_core/topdown-retiring/(a) "
                    "cpu_core/topdown-be-bound/(a) "
                    "| retiring: 100 * [1] / [0]; $0 ~ $0 > 70 "
                    "| backend_bound: 100 * [2] / [0]; $0 ~ $0 > 20");
}

static void test_topdown_counts_exactly_beside_other_events(void **state)
{
        const struct order order = { "cycles", "ipc,topdown", .on_cpus = true, .fit = FIT_EXACT };
        RIG(rig, fake_hybrid);
        CLEANUP(plan_free) struct plan *plan = plan_of(&rig, order);

        assert_non_null(plan);
        assert_int_equal(plan->events[0].quality, QUALITY_EXACT);
}

static void test_the_first_formula_that_works_is_taken(void **state)
{
        const char *file = "{\"metrics\": [{\"name\": \"m\", \"formulas\": [\"[nope]\", "
                           "\"[stalled-cycles-backend]\", \"[r1]+[r2]+[r3]+[r4]+[r5]\", "
                           "\"[cs] * [context-switches]\"]}]}";
        RIG(rig, fake_intel);

        assert_plan(&rig, (struct order){ .metrics = "m", .file = file }, "cs | m: [0] * [0]");
}

static void test_what_cannot_be_had_says_why(void **state)
{
        RIG(bare, fake_no_pmu);
        RIG(uncore, fake_uncore);

        assert_plan(&bare, (struct order){ .metrics = "ipc" },
                    "| ipc: it needs 'instructions': this machine exposes no hardware PMU");
        assert_plan(&uncore, (struct order){ .metrics = "package_power" },
                    "| package_power: it needs 'power/energy-pkg/', which counts only for a "
                    "target of CPUs");
        assert_plan(&uncore,
                    (struct order){ .metrics = "package_power,cpus_utilized", .on_cpus = true },
                    "power/energy-pkg/ | package_power: [0] / seconds "
                    "| cpus_utilized: it is for a process, a thread or a cgroup, not for CPUs");
        assert_plan(&uncore, (struct order){ .metrics = "ghz:u" },
                    "| ghz:u: it needs 'task-clock:u', and clocks count in all modes");

        assert_null(plan_of(&bare, (struct order){ .metrics = "ipc", .fit = FIT_EXACT }));
        assert_int_equal(bare.err.kind, ERROR_UNSUPPORTED);
}

static void test_bad_names_are_refused(void **state)
{
        RIG(rig, fake_intel);

        assert_null(plan_of(&rig, (struct order){ .metrics = "ipc,cahce" }));
        assert_string_equal(rig.err.hint, "Did you mean 'cache'?");
        assert_null(plan_of(&rig, (struct order){ .metrics = "ipc:D" }));
        assert_contains(rig.err.message, "bad modifiers");
}

static void test_obvious_metrics_change_nothing_and_mix_no_modes(void **state)
{
        RIG(rig, fake_intel);

        assert_plan(&rig, (struct order){ "task-clock,cycles,instructions", .auto_metrics = true },
                    "task-clock cycles instructions | cpus_utilized: [0] / 1e9 / seconds "
                    "| ghz: [1] / [0] | ipc: [2] / [1]");
        assert_plan(&rig,
                    (struct order){ "cpu-clock:u,cycles:u,instructions:u,branches:u,branch-misses",
                                    .auto_metrics = true, .on_cpus = true },
                    "cpu-clock:u cycles:u instructions:u branches:u branch-misses "
                    "| ipc:u: [2] / [1]");
}

static void test_all_bundles_can_be_planned_together_everywhere(void **state)
{
        static const struct fake_machine *const machines[] = {
                &fake_hybrid, &fake_uncore, &fake_no_pmu, &fake_arm, &fake_big_little,
        };

        for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
                RIG(rig, *machines[i]);
                CLEANUP(plan_free)
                struct plan *plan = plan_of(
                        &rig, (struct order){
                                      .metrics = "ipc,cache,branch,tlb,sched,memory,topdown,power",
                                      .on_cpus = true });

                assert_non_null(plan);
                for (size_t k = 0; k < plan->list.n_events; k++)
                        assert_null(plan->events[k].reason);
                for (size_t k = 0; k < plan->n_metrics; k++) {
                        const char *reason = plan->metrics[k].reason;

                        assert_true(!reason != !plan->metrics[k].formula);
                        assert_null(reason ? strstr(reason, "unknown event") : NULL);
                }
        }
}

static void assert_metric(struct rig *rig, const char *metrics, const char *expected)
{
        assert_plan(rig, (struct order){ .metrics = metrics, .on_cpus = true }, expected);
}

static void test_references_become_steps_and_only_taken_branches_bring_events(void **state)
{
        RIG(rig, FAKE_REPORTED("intel-server"));

        assert_metric(&rig, "squared", "cycles | squared: [0]; $0 * $0");
        assert_metric(&rig, "optional", "instructions | optional: 0 * [0]");
        assert_metric(&rig, "read_rate", "UNC_M.READS | read_rate: ([0] / 64) / 2 / seconds");
        fake_kernel_write(rig.fake, "/sys/devices/system/cpu/smt/active", "1");
        assert_metric(&rig, "clocks", "cpu/LOADS.HIT,cmask=2/k | clocks: [0] / 2");
        assert_metric(&rig, "hen", "| hen: metric 'hen' is made of itself");
        assert_metric(&rig, "delay",
                      "| delay: it needs the retirement latency LOADS.HIT:R, which these tables do "
                      "not tell");
}

static void test_a_threshold_brings_its_events_outside_the_group(void **state)
{
        RIG(rig, FAKE_REPORTED("intel-server"));

        assert_metric(
                &rig, "TopdownL2",
                "LOADS.STALL(a) cycles(a) cpu/slots/(b) topdown-be-bound(b) topdown-retiring(b) "
                "| tma_loads: [1]; [0] / $0; [3] / ([3] + [4]); 100 * $1 ~ $1 > 0.1 & $2 > 0.2");
}

static void test_events_stay_apart_if_the_tables_say_so_or_they_do_not_fit(void **state)
{
        RIG(rig, FAKE_REPORTED("intel-server"));

        assert_metric(&rig, "apart", "LOADS.HIT LOADS.STALL | apart: [0] / [1]");
        assert_metric(&rig, "watched", "LOADS.HIT LOADS.STALL | watched: [0] / [1]");
        fake_kernel_write(rig.fake, "/proc/sys/kernel/nmi_watchdog", "0");
        assert_metric(&rig, "watched", "LOADS.HIT(a) LOADS.STALL(a) | watched: [0] / [1]");
        assert_metric(&rig, "wide",
                      "r1 r2 r3 r4 r5 r6 r7 r8 r9 cpu/slots/(a) topdown-retiring(a) "
                      "| wide: [0] + [1] + [2] + [3] + [4] + [5] + [6] + [7] + [8] + [10]");
        assert_plan(&rig, (struct order){ "{r1,r2}:W,{r1,r2,r3,r4,r5,r6,r7,r8,r9}:W" },
                    "r1(a) r2(a) r1 r2 r3 r4 r5 r6 r7 r8 r9");
}

static void test_own_names_keep_their_meaning_wherever_they_work(void **state)
{
        const char *file = "{\"metrics\": [{\"name\": \"m\", \"formulas\": [\"squared / ipc\"]}]}";
        RIG(intel, FAKE_REPORTED("intel-server"));
        RIG(amd, FAKE_REPORTED("amd"));

        assert_metric(&intel, "IPC", "instructions(a) cycles(a) | ipc: [0] / [1]");
        assert_metric(&intel, "cpu/ipc/", "INST_RETIRED.ANY(a) CLOCK.REF(a) | cpu/IPC/: [0] / [1]");
        assert_plan(&intel, (struct order){ .metrics = "m", .file = file },
                    "cycles(a) instructions(a) | m: [0]; $0 * $0; [1] / [0]; $1 / $2");
        assert_metric(
                &amd, "frontend_bound",
                "dispatch.empty(a) cycles(a) | frontend_bound: d_ratio([0], 6 * [1]); 100 * $0");
}

static void test_the_tlb_miss_ratio_is_of_all_accesses_on_amd_too(void **state)
{
        RIG(intel, FAKE_REPORTED("intel-server"));
        RIG(amd, FAKE_REPORTED("amd"));

        assert_metric(&intel, "dtlb_miss_ratio",
                      "dTLB-load-misses(a) dTLB-loads(a) | dtlb_miss_ratio: 100 * [0] / ([1])");
        assert_metric(
                &amd, "dtlb_miss_ratio",
                "dTLB-load-misses(a) L1-dcache-loads(a) | dtlb_miss_ratio: 100 * [0] / ([1])");
}

static void test_each_type_of_core_has_its_own_metric(void **state)
{
        RIG(rig, FAKE_REPORTED("intel-hybrid"));

        assert_metric(
                &rig, "hits",
                "cpu_atom/LOADS.SMALL/(a) cpu_atom/cycles/(a) cpu_core/LOADS.HIT/u(b) "
                "cpu_core/cycles/(b) | cpu_atom/hits/: [0] / [1] | cpu_core/hits/: [2] / [3]");
}

static void test_each_event_counts_exactly_in_one_turn_on_all_types_of_core(void **state)
{
        struct order order = { "cs,r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb", .fit = FIT_ROTATE };
        RIG(rig, FAKE_REPORTED("intel-hybrid"));
        unsigned n_counted[12] = { 0 };

        for (order.turn = 2; order.turn <= 4; order.turn++) {
                CLEANUP(plan_free) struct plan *plan = plan_of(&rig, order);

                assert_int_equal(plan->n_spread_turns, 3);
                assert_int_equal(plan->n_turns, 0);
                for (size_t i = 0; i < ARRAY_SIZE(n_counted); i++)
                        n_counted[i] += plan->events[i].quality == QUALITY_EXACT;
        }
        for (size_t i = 0; i < ARRAY_SIZE(n_counted); i++)
                assert_int_equal(n_counted[i], i == 0 ? 3 : 1);
}

static void add_node(const struct metric_entry *entry, void *text)
{
        buffer_add_format(text, "%u %s<%s %s| ", entry->level, entry->name, entry->parent ?: "",
                          entry->sample_with ?: "");
}

static void test_the_tree_has_parents_and_the_events_that_locate_them(void **state)
{
        RIG(rig, FAKE_REPORTED("intel-server"));
        CLEANUP(metric_library_free) struct metric_library *library = NULL;
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        assert_int_equal(
                table_cache_set_directory(rig.machine->tables, SOURCE_ROOT "/tests/tables"), 0);
        assert_int_equal(metric_library_new(&library, definitions_new()), 0);

        CLEANUP(metric_scope_clear)
        struct metric_scope scope = metric_scope_for(library, rig.machine, NULL);
        assert_int_equal(
                listing_walk_topdown(
                        &(struct metric_listing){ &scope, NULL, add_node, &text, &rig.err }, 2),
                0);
        assert_string_equal(text.data, "1 tma_back< | 2 tma_loads<tma_back LOADS.HIT:P;| ");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_metric_brings_its_events_as_one_group),
                cmocka_unit_test(test_events_that_were_asked_for_are_reused),
                cmocka_unit_test(test_groups_merge_only_while_they_fit),
                cmocka_unit_test(test_slots_leads_the_topdown_events),
                cmocka_unit_test(test_topdown_counts_exactly_beside_other_events),
                cmocka_unit_test(test_the_first_formula_that_works_is_taken),
                cmocka_unit_test(test_what_cannot_be_had_says_why),
                cmocka_unit_test(test_bad_names_are_refused),
                cmocka_unit_test(test_obvious_metrics_change_nothing_and_mix_no_modes),
                cmocka_unit_test(test_all_bundles_can_be_planned_together_everywhere),
                cmocka_unit_test(test_references_become_steps_and_only_taken_branches_bring_events),
                cmocka_unit_test(test_a_threshold_brings_its_events_outside_the_group),
                cmocka_unit_test(test_events_stay_apart_if_the_tables_say_so_or_they_do_not_fit),
                cmocka_unit_test(test_own_names_keep_their_meaning_wherever_they_work),
                cmocka_unit_test(test_the_tlb_miss_ratio_is_of_all_accesses_on_amd_too),
                cmocka_unit_test(test_each_type_of_core_has_its_own_metric),
                cmocka_unit_test(test_each_event_counts_exactly_in_one_turn_on_all_types_of_core),
                cmocka_unit_test(test_the_tree_has_parents_and_the_events_that_locate_them),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
