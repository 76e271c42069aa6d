/* The file is private, has one daemon, is never overwritten, and survives a kill. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <event2/event.h>

#include "tests/unit/store/rig.h"

static uint64_t hash_file(const char *path)
{
        CLEANUP(buffer_clear) struct buffer bytes = { 0 };
        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);

        assert_int_equal(buffer_add_file(&bytes, fd, 64 << 20), 0);
        return hash_bytes(HASH_SEED, bytes.data, bytes.size);
}

static void overwrite(const char *path, off_t offset, size_t size)
{
        CLEANUP(close) int fd = open(path, O_WRONLY | O_CLOEXEC);
        CLEANUP(free) char *rubbish = memset(malloc(size), 'x', size);

        assert_int_equal(pwrite(fd, rubbish, size, offset), size);
}

static void assert_refused_untouched(struct rig *rig, const char *words)
{
        uint64_t hash = hash_file(rig->path);
        struct error err = { 0 };

        assert_true(store_open(&rig->store, rig->loop, rig->path, &err) < 0);
        assert_contains(err.message, words);
        assert_contains(err.hint, "aside");
        assert_int_equal(hash_file(rig->path), hash);
}

static void all_three_files_are_private(void **state)
{
        static const char *const suffixes[] = { "", "-wal", "-shm" };
        struct rig *rig = *state;

        rig_close(rig);
        chmod(rig->path, 0666);
        rig_reopen(rig);
        rig_stage(rig, RIG_UID, NULL);

        for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
                char path[PATH_MAX];
                struct stat status;

                snprintf(path, sizeof(path), "%s%s", rig->path, suffixes[i]);
                assert_int_equal(stat(path, &status), 0);
                assert_int_equal(status.st_mode & 0777, 0600);
        }
}

static void a_second_daemon_is_refused(void **state)
{
        struct rig *rig = *state;
        struct store *second;

        assert_true(store_open(&second, rig->loop, rig->path, &rig->error) < 0);
        assert_contains(rig->error.message, "another pmud");
}

static void a_missing_directory_is_named(void **state)
{
        struct rig *rig = *state;
        struct store *second;
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/absent/pmud.db", rig->directory);
        assert_true(store_open(&second, rig->loop, path, &rig->error) < 0);
        assert_contains(rig->error.message, "absent/pmud.db: No such file");
}

static void a_file_that_is_no_database_is_left_alone(void **state)
{
        struct rig *rig = *state;

        rig_close(rig);
        for (size_t size = 1; size < 100000; size *= 30) {
                assert_int_equal(truncate(rig->path, 0), 0);
                overwrite(rig->path, 0, size);
                assert_refused_untouched(rig, "not a database");
        }
}

static void another_programs_database_is_left_alone(void **state)
{
        struct rig *rig = *state;

        rig_close(rig);
        unlink(rig->path);
        rig_sql(rig, "CREATE TABLE recipes (name)");
        assert_refused_untouched(rig, "another program");
}

static void a_newer_database_is_left_alone(void **state)
{
        struct rig *rig = *state;

        rig_close(rig);
        sqlite3 *newer = rig_connect(rig);
        /* As after a kill, the new version is only in the log. */
        sqlite3_db_config(newer, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        sqlite3_exec(newer, "PRAGMA user_version = 999", NULL, NULL, NULL);
        sqlite3_close(newer);
        assert_refused_untouched(rig, "newer pmud");
}

static void corrupt_the_totals(struct rig *rig)
{
        int64_t page = rig_sql(rig, "SELECT rootpage FROM sqlite_schema WHERE name = 'totals'");

        rig_close(rig);
        overwrite(rig->path, (page - 1) * 4096, 4096);
}

static void a_small_corrupt_database_is_refused(void **state)
{
        struct rig *rig = *state;

        rig_add_finished(rig, 1, 0);
        corrupt_the_totals(rig);
        assert_refused_untouched(rig, "corrupt");
}

static void corruption_found_later_ends_all_writing(void **state)
{
        struct rig *rig = *state;
        uint64_t session = rig_add_finished(rig, 1, 0);

        rig_sql(rig, "CREATE TABLE ballast AS SELECT zeroblob(5000000)");
        corrupt_the_totals(rig);
        uint64_t hash = hash_file(rig->path);
        rig_reopen(rig);

        assert_int_equal(rig_load(rig, session), ERROR_STORAGE);
        assert_contains(rig_health(rig).problem, "corrupt");
        assert_int_equal(rig_write(rig, store_put_session, rig_record(rig, RIG_UID, NULL)),
                         ERROR_STORAGE);
        assert_contains(rig->error.hint, ".recover");
        assert_int_equal(rig_list(rig, EVERYONE, (struct list_query){ 0 }), ERROR_NONE);
        rig_close(rig);
        assert_int_equal(hash_file(rig->path), hash);
}

static void a_stop_is_not_acknowledged_to_a_deleted_file(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        unlink(rig->path);
        assert_int_equal(rig_finish(rig, &run), ERROR_STORAGE);
        assert_contains(rig->error.message, "moved or deleted");
}

static void write_until_killed(struct rig *rig, _Atomic uint64_t *acknowledged)
{
        rig->loop = event_base_new();
        rig_reopen(rig);
        for (;;) {
                CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);

                rig_update(rig, &run, 40, 3);
                if (rig_finish(rig, &run) == ERROR_NONE)
                        *acknowledged = run.result->session;
        }
}

static void a_kill_loses_nothing_acknowledged_and_tears_nothing(void **state)
{
        struct rig *rig = *state;
        _Atomic uint64_t *acknowledged =
                mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        uint64_t seed = 1;

        for (int round = 0; round < 10; round++) {
                uint64_t before = *acknowledged;

                rig_close(rig);
                pid_t child = fork();
                assert_true(child >= 0);
                if (child == 0)
                        write_until_killed(rig, acknowledged);
                assert_eventually(*acknowledged > before);
                usleep(random_below(&seed, 10000));
                kill(child, SIGKILL);
                waitpid(child, NULL, 0);

                rig_reopen(rig);
                assert_int_equal(rig_load(rig, *acknowledged), ERROR_NONE);
                assert_int_equal(rig->loaded.result->ending, ENDING_STOPPED);
                rig_find(rig, EVERYONE, (struct session_ref){ 0 });
                rig_assert_series_sums_to(rig, rig->loaded.result, (struct series_query){ 0 });
        }
        assert_true(rig_sql(rig, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                rig_test(all_three_files_are_private),
                rig_test(a_second_daemon_is_refused),
                rig_test(a_missing_directory_is_named),
                rig_test(a_file_that_is_no_database_is_left_alone),
                rig_test(another_programs_database_is_left_alone),
                rig_test(a_newer_database_is_left_alone),
                rig_test(a_small_corrupt_database_is_refused),
                rig_test(corruption_found_later_ends_all_writing),
                rig_test(a_stop_is_not_acknowledged_to_a_deleted_file),
                rig_test(a_kill_loses_nothing_acknowledged_and_tears_nothing),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
