#include "daemon/store/tables/retention.h"

#include "tests/unit/store/rig.h"

#define SECOND_US INT64_C(1000000)
#define DAY_US (86400 * SECOND_US)

static void retain(struct rig *rig, uint64_t max_age_s, uint64_t max_bytes)
{
        store_set_retention(rig->store, &(struct retention){ max_age_s, max_bytes });
}

static uint64_t trimmed_ns(struct rig *rig, uint64_t session)
{
        assert_int_equal(rig_series(rig, session, (struct series_query){ .limit = 1 }), ERROR_NONE);
        return rig->paged.trimmed_ns;
}

static void a_delete_leaves_no_row_and_gives_the_space_back(void **state)
{
        struct rig *rig = *state;

        rig_reopen(rig);
        uint64_t empty_bytes = rig_health(rig).file_bytes;
        rig_write(rig, store_delete_session, rig_add_finished(rig, 60000, 0));

        assert_eventually(rig_health(rig).file_bytes == empty_bytes);
        assert_int_equal(rig_sql(rig, "SELECT (SELECT count(*) FROM chunks) + count(*)"
                                      " + (SELECT count(*) FROM deleted_sessions) FROM totals"),
                         0);
}

static void age_removes_only_what_is_finished_and_old(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated live = rig_begin(rig, 1, NS_PER_S);
        uint64_t staged = rig_stage(rig, RIG_UID, NULL);
        uint64_t queued = rig_add_finished(rig, 10, 5000);
        uint64_t old = rig_add_finished(rig, 10, 4000);
        uint64_t ended_lately = rig_add_finished(rig, 3900, 4000);

        rig_sql(rig, "UPDATE sessions SET active_at_us = active_at_us - 5000000000 WHERE id <= 2");
        store_set_queued(rig->store, queued, true);
        retain(rig, 3600, 0);

        assert_eventually(rig_load(rig, old) == ERROR_NOT_FOUND);
        assert_int_equal(rig_load(rig, live.result->session), ERROR_NONE);
        assert_int_equal(rig_load(rig, staged), ERROR_NONE);
        assert_int_equal(rig_load(rig, queued), ERROR_NONE);
        assert_int_equal(rig_load(rig, ended_lately), ERROR_NONE);
}

static void a_session_expires_while_nothing_is_written(void **state)
{
        struct rig *rig = *state;

        rig_add_finished(rig, 0, 0);
        rig_reopen(rig);
        retain(rig, 1, 0);
        assert_eventually(rig_health(rig).n_sessions == 0);
}

static void age_trims_a_run_that_goes_on_by_its_own_clock(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);

        /* As if the wall clock had been set only after the run began. */
        run.result->started_at_us = 0;
        rig_update(rig, &run, 200, 100);
        retain(rig, 5000, 0);

        assert_eventually(trimmed_ns(rig, 1) > 10000 * NS_PER_S);
        assert_in_range(rig->paged.trimmed_ns, 0, run.result->elapsed_ns - 5000 * NS_PER_S);
        assert_int_equal(rig->paged.intervals->from_ns, rig->paged.trimmed_ns);
        assert_counts_equal(rig->paged.result->totals, run.result->totals, 12);
}

static void size_removes_the_oldest_sessions(void **state)
{
        struct rig *rig = *state;

        /* By the wall clock they come in reverse. */
        for (int64_t i = 0; i < 20; i++)
                rig_add_finished(rig, 4000, 10000 + i);
        CLEANUP(simulated_clear) struct simulated live = rig_begin(rig, 2, NS_PER_S);
        rig_update(rig, &live, 1, 100);
        retain(rig, 0, 1 << 20);

        assert_eventually(rig_health(rig).file_bytes <= 1 << 20);
        rig_list(rig, EVERYONE, (struct list_query){ 0 });
        assert_in_range(rig->listed.n_entries, 5, 10);
        for (size_t i = 0; i < rig->listed.n_entries; i++)
                assert_int_equal(rig->listed.entries[i].record->session, 21 - i);
        assert_int_equal(trimmed_ns(rig, 21), 0);
}

static void size_trims_a_run_that_goes_on(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);

        rig_update(rig, &run, 80, 1000);
        uint64_t later = rig_add_finished(rig, 1, -100000);
        rig_stage(rig, RIG_UID, NULL);
        retain(rig, 0, 1 << 20);

        assert_eventually(rig_health(rig).file_bytes <= 1 << 20);
        assert_in_range(store_bytes_of(rig->store, RIG_UID), 1 << 19, 1 << 20);
        assert_true(trimmed_ns(rig, 1) > 0);
        assert_counts_equal(rig->paged.result->totals, run.result->totals, 12);
        assert_int_equal(rig_load(rig, later), ERROR_NONE);
}

static void a_step_forward_ages_nothing_for_a_day(void **state)
{
        struct steady_clock clock = { .offset_us = 1000 * DAY_US };
        int64_t boot_us = 5 * SECOND_US;

        assert_int_equal(steady_clock_read(&clock, 9000 * DAY_US, boot_us),
                         1000 * DAY_US + boot_us);
        assert_int_equal(steady_clock_read(&clock, 9001 * DAY_US - 1, boot_us + DAY_US - 1),
                         1001 * DAY_US + boot_us - 1);
        assert_int_equal(steady_clock_read(&clock, 9001 * DAY_US, boot_us + DAY_US), 9001 * DAY_US);
        assert_int_equal(steady_clock_read(&clock, 7 * DAY_US, boot_us + DAY_US), 7 * DAY_US);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                rig_test(a_delete_leaves_no_row_and_gives_the_space_back),
                rig_test(age_removes_only_what_is_finished_and_old),
                rig_test(a_session_expires_while_nothing_is_written),
                rig_test(age_trims_a_run_that_goes_on_by_its_own_clock),
                rig_test(size_removes_the_oldest_sessions),
                rig_test(size_trims_a_run_that_goes_on),
                cmocka_unit_test(a_step_forward_ages_nothing_for_a_day),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
