/* What is written comes back, to those who may see it. */
#include "daemon/store/tables/result_blob.h"
#include "tests/unit/store/rig.h"

#define ODD_TEXT "'; DROP TABLE runs; \xff\n"
#define assert_listed(rig, ...)                                                                    \
        assert_ids(rig, (const uint64_t[]){ __VA_ARGS__ },                                         \
                   ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

static void assert_ids(const struct rig *rig, const uint64_t *ids, size_t n_ids)
{
        assert_int_equal(rig->listed.n_entries, n_ids);
        for (size_t i = 0; i < n_ids; i++)
                assert_int_equal(rig->listed.entries[i].record->session, ids[i]);
}

static void a_record_survives_a_restart(void **state)
{
        struct rig *rig = *state;
        struct record *record = rig_record(rig, 4000000000, ODD_TEXT);
        struct encoding_record encoding = { 3, record->config, NULL, 9, { UINT64_MAX, 1, 2 } };

        record->always_on = true;
        record->process = (struct process_identity){ 10, 11, UINT64_MAX - 1 };
        string_set(&record->command, "make -j2");
        labels_add(&record->labels, &record->n_labels, "z", "");
        labels_add(&record->labels, &record->n_labels, "a", ODD_TEXT);
        record_add_encoding(record, &encoding);
        assert_int_equal(rig_write(rig, store_put_session, record), ERROR_NONE);
        rig_reopen(rig);

        assert_int_equal(rig_load(rig, 1), ERROR_NONE);
        record = rig->loaded.record;
        assert_int_equal(record->uid, 4000000000);
        assert_true(record->always_on);
        assert_string_equal(record->name, ODD_TEXT);
        assert_string_equal(record->command, "make -j2");
        assert_null(record->user);
        assert_int_equal(record->process.birth, UINT64_MAX - 1);
        assert_int_equal(record->n_labels, 2);
        assert_string_equal(record->labels[1].value, ODD_TEXT);
        assert_int_equal(record->n_encodings, 1);
        assert_memory_equal(record->encodings[0].config, encoding.config, sizeof(encoding.config));
        assert_int_equal(record->state, STATE_STAGED);
        assert_int_equal(rig->loaded.result->run, 0);
}

static struct result *full_result(uint64_t session)
{
        struct result *result = result_new(2, (int[]){ 0, 17, 4095 }, 3);
        char text[] = ODD_TEXT;

        *result = (struct result){ session, STATE_PAUSED, 1, ENDING_NONE,   -5, 123, result->events,
                                   2,       result->cpus, 3, result->totals };
        result->events[0] =
                (struct result_event){ strdup("energy"), strdup("J"), 0x1p-32, NULL, true,
                                       UINT64_MAX,       true,        1,       2,    3 };
        result->events[1] = (struct result_event){ .name = strdup(text), .reason = strdup("no") };
        result->totals[0] = (struct count){ UINT64_MAX, (1ULL << 53) + 1, 9, 3, QUALITY_SCALED };
        result->totals[5].quality = QUALITY_UNSUPPORTED;
        metrics_add(&result->metrics, &result->n_metrics, &(struct metric){ text, NULL, text });
        result_add_gap(result, &(struct gap){ 1, 2, GAP_CPU_OFFLINE, text });
        result_add_gap(result, &(struct gap){ 3, 4, GAP_PAUSED });
        result_add_thread(result, 7, "one")->counts[1] = result->totals[0];
        result_add_thread(result, 7, "same tid");
        return result;
}

static void assert_is_full_result(const struct result *result)
{
        assert_int_equal(result->started_at_us, -5);
        assert_int_equal(result->elapsed_ns, 123);
        assert_int_equal(result->cpus[2], 4095);
        assert_true(result->events[0].scale == 0x1p-32);
        assert_int_equal(result->events[0].children, UINT64_MAX);
        assert_int_equal(result->events[0].throttled, 3);
        assert_string_equal(result->events[1].name, ODD_TEXT);
        assert_int_equal(result->totals[0].value, UINT64_MAX);
        assert_int_equal(result->totals[0].raw, (1ULL << 53) + 1);
        assert_int_equal(result->totals[1].quality, QUALITY_ABSENT);
        assert_string_equal(result->metrics[0].formula, ODD_TEXT);
        assert_int_equal(result->gaps[0].cause, GAP_CPU_OFFLINE);
        assert_null(result->gaps[1].cpus);
        assert_counts_equal(&result->threads[0].counts[1], result->totals, 1);
        assert_string_equal(result->threads[1].name, "same tid");
}

static void an_unfinished_run_is_found_again(void **state)
{
        struct rig *rig = *state;
        char bytes[] = "a\0b";
        struct buffer resume = { bytes, 3 };
        struct unfinished_run *runs;
        size_t n_runs;

        rig_add_finished(rig, 1, 0);
        rig_write(rig, store_begin_run, full_result(rig_stage(rig, RIG_UID, "cut off")), &resume);
        rig_reopen(rig);

        assert_int_equal(store_unfinished(rig->store, &runs, &n_runs, &rig->error), 0);
        assert_int_equal(n_runs, 1);
        assert_string_equal(runs[0].record->name, "cut off");
        assert_int_equal(runs[0].record->state, STATE_PAUSED);
        assert_int_equal(runs[0].resume.size, 3);
        assert_memory_equal(runs[0].resume.data, bytes, 3);
        assert_is_full_result(runs[0].result);
        unfinished_runs_free(runs, n_runs);
}

static void a_finished_result_comes_back_from_plain_tables(void **state)
{
        struct rig *rig = *state;
        CLEANUP(result_free) struct result *result = full_result(rig_stage(rig, RIG_UID, NULL));
        CLEANUP(buffer_clear) struct buffer written = { 0 };
        CLEANUP(buffer_clear) struct buffer loaded = { 0 };

        rig_write(rig, store_begin_run, result_copy(result), NULL);
        result->state = STATE_STOPPED;
        result->ending = ENDING_TARGET_EXITED;
        /* A stop may be repeated. */
        for (int i = 0; i < 2; i++)
                assert_int_equal(rig_write(rig, store_update_run, result_copy(result), NULL, NULL),
                                 ERROR_NONE);

        assert_int_equal(rig_load(rig, 1), ERROR_NONE);
        assert_is_full_result(rig->loaded.result);
        result_encode(result, &written);
        result_encode(rig->loaded.result, &loaded);
        assert_int_equal(loaded.size, written.size);
        assert_memory_equal(loaded.data, written.data, written.size);
        assert_int_equal(rig_sql(rig, "SELECT raw FROM totals JOIN runs USING (session, run) WHERE"
                                      " quality = 'scaled' AND ending = 'target_exited'"),
                         (1LL << 53) + 1);
}

static void each_run_is_kept(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        rig_finish(rig, &run);
        run.result->ending = ENDING_NONE;
        assert_int_equal(rig_write(rig, store_begin_run, result_copy(run.result), NULL),
                         ERROR_BAD_STATE);
        run.result->run = 2;
        rig_write(rig, store_begin_run, result_copy(run.result), NULL);

        assert_int_equal(rig_find(rig, EVERYONE, (struct session_ref){ 1, .run = 1 }), ERROR_NONE);
        assert_int_equal(rig->loaded.result->state, STATE_STOPPED);
        assert_int_equal(rig->loaded.record->state, STATE_RUNNING);
        assert_int_equal(rig->loaded.n_runs, 2);
        assert_int_equal(rig->loaded.runs[0].ending, ENDING_STOPPED);
        assert_int_equal(rig_find(rig, EVERYONE, (struct session_ref){ 1, .run = 3 }),
                         ERROR_NOT_FOUND);
}

static void an_id_is_not_used_again_after_a_delete(void **state)
{
        struct rig *rig = *state;
        uint64_t session = rig_stage(rig, RIG_UID, NULL);

        assert_int_equal(rig_write(rig, store_delete_session, session), ERROR_NONE);
        assert_int_equal(rig_write(rig, store_delete_session, session), ERROR_NOT_FOUND);
        rig_reopen(rig);
        assert_true(store_next_id(rig->store) > session);
}

static void anothers_session_reads_as_absent(void **state)
{
        struct rig *rig = *state;
        struct viewer user = { .uid = 5 };
        struct session_ref ref = { .id = rig_stage(rig, 6, "theirs") };

        assert_int_equal(rig_find(rig, user, ref), ERROR_NOT_FOUND);
        struct error hidden = rig->error;
        rig_list(rig, user, (struct list_query){ .by_uid = true, .uid = 6 });
        assert_int_equal(rig->listed.n_entries, 0);

        rig_write(rig, store_delete_session, ref.id);
        rig_find(rig, user, ref);
        assert_string_equal(rig->error.message, hidden.message);
        assert_string_equal(rig->error.hint, hidden.hint);
}

static void a_name_means_the_viewers_own_newest(void **state)
{
        struct rig *rig = *state;

        rig_stage(rig, RIG_UID, "build");
        uint64_t named = rig_stage(rig, RIG_UID, "build");
        uint64_t newest = rig_stage(rig, RIG_UID, NULL);
        rig_stage(rig, 6, "build");

        rig_find(rig, EVERYONE, (struct session_ref){ .name = "build" });
        assert_int_equal(rig->loaded.record->session, named);
        rig_find(rig, EVERYONE, (struct session_ref){ 0 });
        assert_int_equal(rig->loaded.record->session, newest);
}

static void a_list_has_only_what_matches_in_pages(void **state)
{
        struct rig *rig = *state;
        struct label *labels = NULL;
        size_t n_labels = 0;

        for (unsigned id = 1; id <= 12; id++) {
                struct record *record = rig_record(rig, id % 2, id % 4 == 0 ? "fourth" : NULL);

                labels_add(&record->labels, &record->n_labels, "third", id % 3 ? "no" : "yes");
                labels_add(&record->labels, &record->n_labels, "high", id > 5 ? "yes" : "no");
                store_put_session(rig->store, record, NULL, NULL);
        }

        rig_list(rig, EVERYONE, (struct list_query){ .name = "fourth" });
        assert_listed(rig, 12, 8, 4);
        labels_add(&labels, &n_labels, "third", "yes");
        rig_list(rig, (struct viewer){ .uid = 1 }, (struct list_query){ NULL, labels, n_labels });
        assert_listed(rig, 9, 3);

        labels_add(&labels, &n_labels, "high", "yes");
        struct list_query query = { NULL, labels, n_labels, .since_us = 1, .limit = 2 };
        rig_list(rig, EVERYONE, query);
        assert_listed(rig, 12, 9);
        query.cursor = rig->listed.next;
        rig_list(rig, EVERYONE, query);
        assert_listed(rig, 6);
        assert_int_equal(rig->listed.next, 0);
        labels_free(labels, n_labels);
}

static void a_span_finds_what_was_staged_or_running_in_it(void **state)
{
        struct rig *rig = *state;
        int64_t now_us = wall_clock_us();

        rig_add_finished(rig, 10, 1000);
        rig_add_finished(rig, 100, 1000);
        rig_list(rig, EVERYONE,
                 (struct list_query){ .since_us = now_us - 950000000,
                                      .until_us = now_us - 940000000 });
        assert_listed(rig, 2);
        assert_int_equal(rig->listed.entries[0].last_run.ending, ENDING_STOPPED);

        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);
        rig_list(rig, EVERYONE, (struct list_query){ .since_us = now_us + 1000000000 });
        assert_listed(rig, 3);
}

static void a_session_is_queued_only_until_a_restart(void **state)
{
        struct rig *rig = *state;

        rig_add_finished(rig, 1, 0);
        store_set_queued(rig->store, rig_add_finished(rig, 1, 0), true);
        rig_list(rig, EVERYONE, (struct list_query){ .by_state = true, .state = STATE_QUEUED });
        assert_listed(rig, 2);
        rig_list(rig, EVERYONE, (struct list_query){ .by_state = true, .state = STATE_STOPPED });
        assert_listed(rig, 1);

        rig_reopen(rig);
        rig_load(rig, 2);
        assert_int_equal(rig->loaded.record->state, STATE_STOPPED);
}

static void marks_come_back_in_order(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        for (uint64_t i = 0; i < 3; i++) {
                struct mark *mark = malloc(sizeof(*mark));

                *mark = (struct mark){ strdup(ODD_TEXT), i, i + 1, i,
                                       calloc(SIMULATED_EVENTS, sizeof(struct count)) };
                mark->counts[5].value = UINT64_MAX - i;
                assert_int_equal(rig_write(rig, store_add_mark, 1, 1, mark, SIMULATED_EVENTS),
                                 ERROR_NONE);
                marks_free(mark, 1);
        }

        rig_load(rig, 1);
        assert_int_equal(rig->loaded.n_marks, 3);
        for (uint64_t i = 0; i < 3; i++) {
                assert_int_equal(rig->loaded.marks[i].units, i);
                assert_int_equal(rig->loaded.marks[i].counts[5].value, UINT64_MAX - i);
        }
}

static enum error_kind put_regions(struct rig *rig, pid_t first_tid, size_t n_regions,
                                   uint64_t calls)
{
        struct region *regions = calloc(n_regions, sizeof(*regions));

        for (size_t i = 0; i < n_regions; i++) {
                regions[i] = (struct region){ first_tid + (pid_t)i,
                                              "worker",
                                              strdup("parse"),
                                              calls,
                                              0,
                                              malloc(sizeof(struct region_count)),
                                              1 };
                regions[i].counts[0] =
                        (struct region_count){ calls * 10, .quality = QUALITY_SCALED };
        }

        enum error_kind kind = rig_write(rig, store_put_regions, 1, 1, regions, n_regions);
        regions_free(regions, n_regions);
        return kind;
}

static void a_region_replaces_that_of_its_thread_and_name(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        put_regions(rig, 1, 2, 5);
        uint64_t bytes = store_bytes_of(rig->store, RIG_UID);
        put_regions(rig, 1, 1, 6);

        rig_load(rig, 1);
        assert_int_equal(rig->loaded.n_regions, 2);
        assert_int_equal(rig->loaded.regions[0].counts[0].value, 60);
        assert_int_equal(rig->loaded.regions[1].calls, 5);
        assert_int_equal(store_bytes_of(rig->store, RIG_UID), bytes);
}

static void a_refused_write_leaves_nothing_and_spares_its_neighbours(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        rig_update(rig, &run, 100, 1);
        assert_int_equal(put_regions(rig, 1, LIMIT_REGIONS + 1, 1), ERROR_LIMIT);

        rig_load(rig, 1);
        assert_int_equal(rig->loaded.n_regions, 0);
        assert_int_equal(rig_assert_series_sums_to(rig, run.result, (struct series_query){ 0 }),
                         100);
        assert_string_equal(rig_health(rig).problem, "");
}

static void an_owner_is_charged_for_what_is_stored(void **state)
{
        struct rig *rig = *state;
        uint64_t session = rig_add_finished(rig, 20000, 0);
        int64_t chunk_bytes = rig_sql(rig, "SELECT sum(length(data)) FROM chunks");

        rig_stage(rig, 6, NULL);
        rig_reopen(rig);
        assert_in_range(store_bytes_of(rig->store, RIG_UID), chunk_bytes, chunk_bytes * 11 / 10);
        assert_int_equal(rig_health(rig).n_sessions, 2);

        rig_write(rig, store_delete_session, session);
        assert_int_equal(store_bytes_of(rig->store, RIG_UID), 0);
        assert_int_equal(rig_health(rig).n_sessions, 1);
}

static void stage_another(void *context, const struct error *err)
{
        struct rig *rig = context;
        struct record *record = rig_record(rig, RIG_UID, NULL);

        store_put_session(rig->store, record, record->session < 5 ? stage_another : NULL, rig);
}

static void closing_finishes_the_work_that_callbacks_bring(void **state)
{
        struct rig *rig = *state;

        stage_another(rig, NULL);
        rig_reopen(rig);
        assert_int_equal(rig_health(rig).n_sessions, 5);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                rig_test(a_record_survives_a_restart),
                rig_test(an_unfinished_run_is_found_again),
                rig_test(a_finished_result_comes_back_from_plain_tables),
                rig_test(each_run_is_kept),
                rig_test(an_id_is_not_used_again_after_a_delete),
                rig_test(anothers_session_reads_as_absent),
                rig_test(a_name_means_the_viewers_own_newest),
                rig_test(a_list_has_only_what_matches_in_pages),
                rig_test(a_span_finds_what_was_staged_or_running_in_it),
                rig_test(a_session_is_queued_only_until_a_restart),
                rig_test(marks_come_back_in_order),
                rig_test(a_region_replaces_that_of_its_thread_and_name),
                rig_test(a_refused_write_leaves_nothing_and_spares_its_neighbours),
                rig_test(an_owner_is_charged_for_what_is_stored),
                rig_test(closing_finishes_the_work_that_callbacks_bring),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
