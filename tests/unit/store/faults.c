/* A database that is locked, read-only or on a full disk. The disk is a tmpfs that only we see. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/unit/store/rig.h"

#define ALL ((struct series_query){ 0 })
#define disk_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, disk_teardown)

static bool write_text(const char *path, const char *text)
{
        CLEANUP(close) int fd = open(path, O_WRONLY | O_CLOEXEC);

        return dprintf(fd, "%s", text) > 0;
}

static bool enter_own_mounts(void)
{
        char uids[32], gids[32];

        snprintf(uids, sizeof(uids), "0 %u 1", geteuid());
        snprintf(gids, sizeof(gids), "0 %u 1", getegid());
        if (unshare(CLONE_NEWNS) < 0 &&
            (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
             !write_text("/proc/self/setgroups", "deny") ||
             !write_text("/proc/self/uid_map", uids) || !write_text("/proc/self/gid_map", gids)))
                return false;
        return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static void use_small_disk(struct rig *rig)
{
        rig_close(rig);
        if (!enter_own_mounts() || mount("tmpfs", rig->directory, "tmpfs", 0, "size=4m") < 0) {
                print_message("skipped: cannot mount a tmpfs in a namespace of our own\n");
                skip();
        }
        rig_reopen(rig);
}

static int disk_teardown(void **state)
{
        struct rig *rig = *state;

        rig_close(rig);
        umount(rig->directory);
        return rig_teardown(state);
}

/* Closing the descriptor gives the room back. */
static int fill_disk(struct rig *rig)
{
        static const char block[4096];
        int fd = open(rig->directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

        while (write(fd, block, sizeof(block)) > 0)
                continue;
        assert_int_equal(errno, ENOSPC);
        return fd;
}

/* The log has some room of its own, which lasts a while. */
static void update_until_it_fails(struct rig *rig, struct simulated *run)
{
        do
                rig_update(rig, run, 10, 100);
        while (rig_sync(rig) == ERROR_NONE);
}

static bool is_well(struct rig *rig)
{
        struct store_health health = rig_health(rig);

        return health.problem[0] == '\0' && health.backlog_bytes == 0;
}

static sqlite3 *hold(struct rig *rig, const char *sql)
{
        sqlite3 *other = rig_connect(rig);

        assert_int_equal(sqlite3_exec(other, sql, NULL, NULL, NULL), SQLITE_OK);
        return other;
}

/* A lock that is there from the start is not waited for, which keeps the tests quick. */
static sqlite3 *reopen_locked(struct rig *rig)
{
        rig_close(rig);
        sqlite3 *other = hold(rig, "BEGIN IMMEDIATE");
        rig_reopen(rig);
        assert_contains(rig_health(rig).problem, "locked");
        return other;
}

static void a_full_disk_loses_nothing_and_writing_resumes(void **state)
{
        struct rig *rig = *state;

        use_small_disk(rig);
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, 10 * NS_PER_MS);
        int filler = fill_disk(rig);
        update_until_it_fails(rig, &run);
        rig_update(rig, &run, 50, 100);

        assert_int_equal(rig_finish(rig, &run), ERROR_STORAGE);
        assert_contains(rig_health(rig).problem, "full");
        close(filler);
        assert_eventually(is_well(rig));

        rig_reopen(rig);
        rig_load(rig, 1);
        assert_int_equal(rig->loaded.result->ending, ENDING_STOPPED);
        assert_int_equal(rig_assert_series_sums_to(rig, run.result, ALL), run.n_intervals);
}

static void deleting_works_on_a_full_disk_and_makes_room(void **state)
{
        struct rig *rig = *state;

        use_small_disk(rig);
        uint64_t small = rig_add_finished(rig, 1, 0);
        uint64_t large = rig_add_finished(rig, 60000, 0);
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, 10 * NS_PER_MS);
        CLEANUP(close) int filler = fill_disk(rig);
        update_until_it_fails(rig, &run);
        rig_update(rig, &run, 100, 100);

        assert_int_equal(rig_write(rig, store_delete_session, small), ERROR_NONE);
        assert_int_equal(rig_write(rig, store_delete_session, large), ERROR_NONE);
        assert_eventually(is_well(rig));
        assert_int_equal(rig_finish(rig, &run), ERROR_NONE);
        rig_assert_series_sums_to(rig, run.result, ALL);
}

static void history_is_served_after_a_start_on_a_full_disk(void **state)
{
        struct rig *rig = *state;

        use_small_disk(rig);
        uint64_t session = rig_add_finished(rig, 1, 0);
        rig_close(rig);
        int filler = fill_disk(rig);
        rig_reopen(rig);

        assert_int_equal(rig_load(rig, session), ERROR_NONE);
        assert_contains(rig_health(rig).problem, "full");
        close(filler);
        assert_eventually(is_well(rig));
        assert_int_equal(rig_load(rig, rig_add_finished(rig, 1, 0)), ERROR_NONE);
}

static void assert_read_only(struct rig *rig)
{
        rig_reopen(rig);
        assert_contains(rig_health(rig).problem, "read-only");
        assert_int_equal(rig_load(rig, 1), ERROR_NONE);
        assert_int_equal(rig_write(rig, store_delete_session, 1), ERROR_STORAGE);
}

static void a_read_only_disk_serves_history_until_it_is_writable(void **state)
{
        struct rig *rig = *state;

        use_small_disk(rig);
        rig_add_finished(rig, 1, 0);
        rig_close(rig);
        assert_int_equal(mount(NULL, rig->directory, NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
        assert_read_only(rig);

        assert_int_equal(mount(NULL, rig->directory, NULL, MS_REMOUNT, NULL), 0);
        assert_eventually(is_well(rig));
        assert_int_equal(rig_load(rig, rig_add_finished(rig, 1, 0)), ERROR_NONE);
}

/* So that modes hold for root too, as they do in the daemon. */
static void obey_modes(bool obey)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct sets[2];

        assert_int_equal(syscall(SYS_capget, &header, sets), 0);
        sets[0].effective = sets[0].permitted & ~(obey ? CAP_TO_MASK(CAP_DAC_OVERRIDE) : 0);
        assert_int_equal(syscall(SYS_capset, &header, sets), 0);
}

static void a_read_only_file_serves_history_until_it_is_writable(void **state)
{
        struct rig *rig = *state;

        rig_add_finished(rig, 1, 0);
        rig_close(rig);
        obey_modes(true);
        chmod(rig->path, 0400);
        assert_read_only(rig);

        chmod(rig->path, 0600);
        assert_eventually(is_well(rig));
        assert_int_equal(rig_load(rig, rig_add_finished(rig, 1, 0)), ERROR_NONE);
        obey_modes(false);
}

static void a_stop_fails_under_a_lock_and_may_be_retried(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);
        sqlite3 *other = hold(rig, "BEGIN IMMEDIATE");

        assert_int_equal(rig_finish(rig, &run), ERROR_STORAGE);
        assert_contains(rig->error.message, "locked");
        assert_int_equal(rig_sync(rig), ERROR_STORAGE);

        sqlite3_close(other);
        assert_int_equal(rig_sync(rig), ERROR_NONE);
        assert_true(is_well(rig));
        assert_int_equal(rig_sql(rig, "SELECT count(*) FROM runs WHERE ending = 'stopped'"), 1);
}

static void a_stage_that_fails_changes_nothing(void **state)
{
        struct rig *rig = *state;
        sqlite3 *other = reopen_locked(rig);

        assert_int_equal(rig_write(rig, store_put_session, rig_record(rig, RIG_UID, NULL)),
                         ERROR_STORAGE);
        sqlite3_close(other);
        rig_sync(rig);
        assert_int_equal(rig_health(rig).n_sessions, 0);
}

static void no_answer_is_stale_while_writes_wait(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);
        sqlite3 *other = reopen_locked(rig);

        rig_update(rig, &run, 3, 1);
        rig_load(rig, 1);
        assert_counts_equal(rig->loaded.result->totals, run.result->totals, 12);
        assert_int_equal(rig_series(rig, 1, ALL), ERROR_STORAGE);

        rig_finish(rig, &run);
        rig_load(rig, 1);
        assert_int_equal(rig->loaded.record->state, STATE_STOPPED);
        assert_int_equal(rig->loaded.runs[0].ending, ENDING_STOPPED);
        rig_list(rig, EVERYONE, (struct list_query){ .by_state = true, .state = STATE_RUNNING });
        assert_int_equal(rig->listed.n_entries, 0);
        rig_list(rig, EVERYONE, (struct list_query){ .by_state = true, .state = STATE_STOPPED });
        assert_int_equal(rig->listed.n_entries, 1);
        assert_int_equal(rig->listed.entries[0].last_run.elapsed_ns, run.result->elapsed_ns);
        sqlite3_close(other);
}

static void the_backlog_is_compressed_and_written_at_closing(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, 10 * NS_PER_MS);
        sqlite3 *other = reopen_locked(rig);

        rig_update(rig, &run, 200, 100);
        rig_sync(rig);
        assert_in_range(rig_health(rig).backlog_bytes, 1, 3 * run.n_intervals * 12);

        sqlite3_close(other);
        rig_reopen(rig);
        rig_assert_series_sums_to(rig, run.result, ALL);
}

static void a_backlog_at_its_limit_still_takes_a_runs_end(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);
        sqlite3 *other = reopen_locked(rig);

        while (!rig_health(rig).exhausted) {
                struct series *noise = simulated_next(&run, 2000);

                for (struct count *count = noise->cells; count < series_grid(noise, 2000); count++)
                        *count = (struct count){ random_next(&run.seed), random_next(&run.seed),
                                                 random_next(&run.seed), random_next(&run.seed) };
                rig_write(rig, store_update_run, result_copy(run.result), noise, NULL);
        }
        assert_in_range(rig_health(rig).backlog_bytes, 16 << 20, 18 << 20);
        rig_finish(rig, &run);

        sqlite3_close(other);
        assert_int_equal(rig_sync(rig), ERROR_NONE);
        assert_false(rig_health(rig).exhausted);
        assert_int_equal(rig_sql(rig, "SELECT count(*) FROM live_runs"), 0);
        assert_int_equal(rig_sql(rig, "SELECT sum(n_intervals) FROM chunks"), run.n_intervals);
}

static void a_reader_that_never_ends_cannot_grow_the_log_without_bound(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);
        sqlite3 *other = hold(rig, "BEGIN; SELECT * FROM runs");

        store_set_retention(rig->store, &(struct retention){ .max_bytes = 4 << 20 });
        while (rig_write(rig, store_update_run, result_copy(run.result), NULL, NULL) ==
               ERROR_NONE) {
                assert_in_range(rig_health(rig).file_bytes, 0, 5 << 20);
                rig_update(rig, &run, 1, 1);
        }
        assert_contains(rig_health(rig).problem, "reader");

        sqlite3_close(other);
        assert_int_equal(rig_sync(rig), ERROR_NONE);
        rig_assert_series_sums_to(rig, run.result, ALL);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                disk_test(a_full_disk_loses_nothing_and_writing_resumes),
                disk_test(deleting_works_on_a_full_disk_and_makes_room),
                disk_test(history_is_served_after_a_start_on_a_full_disk),
                disk_test(a_read_only_disk_serves_history_until_it_is_writable),
                rig_test(a_read_only_file_serves_history_until_it_is_writable),
                rig_test(a_stop_fails_under_a_lock_and_may_be_retried),
                rig_test(a_stage_that_fails_changes_nothing),
                rig_test(no_answer_is_stale_while_writes_wait),
                rig_test(the_backlog_is_compressed_and_written_at_closing),
                rig_test(a_backlog_at_its_limit_still_takes_a_runs_end),
                rig_test(a_reader_that_never_ends_cannot_grow_the_log_without_bound),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
