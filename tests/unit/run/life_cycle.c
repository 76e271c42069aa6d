/* Runs on a simulated machine, with the real loop, workers and store. */
#include <event2/event.h>
#include <stdio.h>

#include "daemon/config/json.h"
#include "daemon/run/inside.h"
#include "tests/unit/machine/rig.h"

#define ALL_CPUS                                                                                   \
        "{\"events\":[\"instructions\"],\"target\":{\"cpus\":\"all\"},\"interval_ms\":60000"

enum {
        N_CPUS = 4
};

struct world {
        struct rig rig;
        struct runtime runtime;
        struct budget budget;
};

/* A run, and what it has told its owner: a letter for each call, as in on_started(). */
struct owner {
        struct world *world;
        struct config *config;
        struct run *run;
        char told[16];
        bool over_limit;
        struct error error;
        struct result *result;
};

static int world_setup(void **state)
{
        struct world *world = *state = malloc(sizeof(*world));
        struct runtime *runtime = &world->runtime;
        char path[256];

        *world = (struct world){ rig_on(&fake_intel), .budget.setting = "the test" };
        snprintf(path, sizeof(path), "%s/db", world->rig.fake->root);
        runtime->loop = event_base_new();
        runtime->machine = world->rig.machine;
        return store_open(&runtime->store, runtime->loop, path, &world->rig.err)
                       ?: runtime_init(runtime);
}

static int world_teardown(void **state)
{
        CLEANUP(free) struct world *world = *state;

        assert_true(TAILQ_EMPTY(&world->runtime.runs));
        runtime_clear(&world->runtime);
        store_free(world->runtime.store);
        event_base_free(world->runtime.loop);
        assert_int_equal(world->rig.fake->n_open, 0);
        assert_int_equal(world->budget.used, 0);
        rig_cleanup(&world->rig);
        return 0;
}

static void owner_note(struct owner *owner, char letter)
{
        owner->told[strlen(owner->told)] = letter;
}

static void on_started(void *owner)
{
        owner_note(owner, 's');
}

static void on_interval(void *owner, const struct interval_counts *interval)
{
        owner_note(owner, 'i');
}

static int check_limits(void *context, uint64_t sample_bytes, struct error *err)
{
        return ((struct owner *)context)->over_limit ? error_set(err, ERROR_LIMIT, "too much") : 0;
}

static void on_stopped(void *owner)
{
        owner_note(owner, 'x');
}

static void on_closed(void *context, const struct error *err)
{
        struct owner *owner = context;

        owner_note(owner, 'c');
        owner->error = err ? *err : (struct error){ 0 };
        owner->result = steal(owner->run->counts.result);
        run_free(steal(owner->run));
}

static void owner_cleanup(struct owner *owner)
{
        result_free(owner->result);
        config_free(owner->config);
}

#define OWNER(name) CLEANUP(owner) struct owner name = { *state }

static void owner_await(struct owner *owner, char letter)
{
        while (!strchr(owner->told, letter))
                event_base_loop(owner->world->runtime.loop, EVLOOP_ONCE);
}

static bool is_watched(void *context)
{
        return false;
}

static void owner_make_run(struct owner *owner, const char *config)
{
        static const struct run_listener listener = { on_started, on_interval, check_limits,
                                                      on_stopped, on_closed,   is_watched };
        struct world *world = owner->world;
        struct runtime *runtime = &world->runtime;
        char none[] = "";
        struct record record = { .session = store_next_id(runtime->store),
                                 .config = (char *)config,
                                 .command = none,
                                 .host = none,
                                 .kernel = none,
                                 .cpu_model = none };
        struct place place = { -1, -1, -1 };
        struct error *err = &world->rig.err;

        assert_int_equal(config_from_text(&owner->config, config, err), 0);
        assert_int_equal(store_put_session(runtime->store, record_copy(&record), NULL, NULL), 0);
        owner->run = run_new(&(struct run_setup){ runtime, &listener, owner, record.session, 1,
                                                  owner->config, .budget = &world->budget },
                             NULL, true);
        assert_int_equal(plan_new(&owner->run->plan, runtime->machine, owner->config, place, err),
                         0);
        assert_int_equal(
                plan_arrange(owner->run->plan, runtime->machine, owner->config, place, err), 0);
}

static void owner_start(struct owner *owner, const char *config)
{
        owner_make_run(owner, config);
        run_open(owner->run);
        owner_await(owner, 's');
        assert_int_equal(owner->run->state, RUN_COUNTING);
}

static struct count owner_stop(struct owner *owner)
{
        run_end(owner->run, ENDING_STOPPED);
        assert_non_null(owner->run);
        owner_await(owner, 'c');
        assert_int_equal(owner->error.kind, 0);
        return result_sum(owner->result, owner->result->totals, 0);
}

static void count_on_each_cpu(void **state, uint64_t value)
{
        fake_kernel_advance(((struct world *)*state)->rig.fake,
                            (struct fake_step){ value, NS_PER_MS, NS_PER_MS });
}

static void a_run_tells_its_owner_each_step_once_and_in_order(void **state)
{
        OWNER(owner);

        owner_start(&owner, ALL_CPUS "}");
        count_on_each_cpu(state, 100);
        struct count total = owner_stop(&owner);

        assert_string_equal(owner.told, "sixc");
        assert_int_equal(total.value, N_CPUS * 100);
        assert_int_equal(total.quality, QUALITY_EXACT);
}

static void the_first_ending_stands(void **state)
{
        OWNER(owner);

        owner_start(&owner, ALL_CPUS "}");
        run_end(owner.run, ENDING_DISCONNECTED);
        owner_stop(&owner);
        assert_string_equal(owner.told, "sixc");
        assert_int_equal(owner.result->ending, ENDING_DISCONNECTED);
}

static void a_run_that_is_aborted_before_it_counts_leaves_nothing(void **state)
{
        for (enum run_state when = RUN_NEW; when <= RUN_OPENING; when++) {
                OWNER(owner);

                owner_make_run(&owner, ALL_CPUS "}");
                if (when == RUN_OPENING)
                        run_open(owner.run);
                run_abort(owner.run, &(struct error){ ERROR_BAD_STATE, "first" });
                run_abort(owner.run, &(struct error){ ERROR_BUSY, "second" });
                owner_await(&owner, 'c');

                assert_string_equal(owner.told, "xc");
                assert_string_equal(owner.error.message, "first");
                assert_null(owner.result);
        }
}

static void a_failed_open_fails_the_start_whichever_it_is(void **state)
{
        for (size_t nth = 1; nth <= N_CPUS; nth++) {
                OWNER(owner);

                owner_make_run(&owner, ALL_CPUS "}");
                fake_kernel_fail_open(owner.world->rig.fake, nth, -EMFILE);
                run_open(owner.run);
                owner_await(&owner, 'c');

                assert_string_equal(owner.told, "xc");
                assert_int_equal(owner.error.kind, ERROR_LIMIT);
                assert_int_equal(owner.world->rig.fake->n_open, 0);
        }
}

static void identical_runs_share_counters_and_a_pause_is_each_ones_own(void **state)
{
        OWNER(first);
        OWNER(second);

        owner_start(&first, ALL_CPUS "}");
        count_on_each_cpu(state, 1);
        owner_start(&second, ALL_CPUS "}");
        assert_ptr_equal(first.run->set, second.run->set);
        count_on_each_cpu(state, 10);
        assert_true(run_set_paused(second.run, true));
        count_on_each_cpu(state, 100);
        assert_true(run_set_paused(second.run, false));
        assert_int_equal(owner_stop(&first).value, N_CPUS * 111);
        count_on_each_cpu(state, 1000);

        struct count total = owner_stop(&second);
        assert_int_equal(total.value, N_CPUS * 1010);
        assert_int_equal(total.quality, QUALITY_PARTIAL);
        assert_int_equal(second.result->n_gaps, 1);
        assert_int_equal(second.result->gaps[0].cause, GAP_PAUSED);
}

static void a_run_ends_by_itself_at_its_duration_or_a_limit(void **state)
{
        OWNER(brief);
        OWNER(greedy);

        owner_make_run(&brief, ALL_CPUS ",\"duration_ms\":20}");
        run_open(brief.run);
        owner_await(&brief, 'c');
        assert_int_equal(brief.result->ending, ENDING_DURATION);

        owner_start(&greedy, ALL_CPUS "}");
        greedy.over_limit = true;
        owner_await(&greedy, 'c');
        assert_int_equal(greedy.result->ending, ENDING_LIMIT);
}

static void on_marked(struct marking *marking, const struct error *err)
{
        assert_null(err);
        owner_note(marking->run->setup.context, 'm');
}

static void a_run_closes_only_after_the_work_in_flight(void **state)
{
        struct marking marking = { { .label = strdup("warm") }, on_marked };
        OWNER(owner);

        owner_start(&owner, ALL_CPUS "}");
        count_on_each_cpu(state, 7);
        assert_int_equal(run_mark(owner.run, &marking, &owner.error), 0);
        owner_stop(&owner);

        assert_string_equal(owner.told, "sixmc");
        assert_int_equal(marking.mark.counts[0].value, N_CPUS * 7);
        marking_clear(&marking);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, world_setup, world_teardown)

int main(void)
{
        const struct CMUnitTest tests[] = {
                TEST(a_run_tells_its_owner_each_step_once_and_in_order),
                TEST(the_first_ending_stands),
                TEST(a_run_that_is_aborted_before_it_counts_leaves_nothing),
                TEST(a_failed_open_fails_the_start_whichever_it_is),
                TEST(identical_runs_share_counters_and_a_pause_is_each_ones_own),
                TEST(a_run_ends_by_itself_at_its_duration_or_a_limit),
                TEST(a_run_closes_only_after_the_work_in_flight),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
