#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/machine/cgroup.h"
#include "tests/unit/unit.h"

/* A machine whose cgroups are a directory tree, mounted in an odd place. */
struct fixture {
        struct kernel kernel;
        char directory[32];
        int fd;
};

static int fixture_file_open(struct kernel *kernel, const char *path)
{
        const struct fixture *fixture = CONTAINER_OF(kernel, struct fixture, kernel);

        return openat(fixture->fd, string_equal(path, "/proc/self/mounts") ? "mounts" : path + 1,
                      O_RDONLY | O_CLOEXEC);
}

static void fixture_write(const struct fixture *fixture, const char *path, const char *text)
{
        CLEANUP(close)
        int fd = openat(fixture->fd, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

        assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

static int fixture_set_up(void **state)
{
        const char *directories[] = {
                "v 2",
                "v 2/a..b",
                "v 2/system.slice",
                "v 2/system.slice/cron.service",
                "v 2/system.slice/cron.service/inner.service",
                "v 2/system.slice/_cpu.service",
                "v 2/system.slice/system-getty.slice",
                "v 2/system.slice/system-getty.slice/getty@tty1.service",
        };
        struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

        *fixture =
                (struct fixture){ { .file_open = fixture_file_open }, "/tmp/pmud-cgroup-XXXXXX" };
        fixture->fd = open(mkdtemp(fixture->directory), O_PATH | O_CLOEXEC);
        for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
                assert_return_code(mkdirat(fixture->fd, directories[i], 0700), errno);
        fixture_write(fixture, "v 2/a..b/cgroup.procs", "");
        fixture_write(fixture, "mounts",
                      "cgroup /v1 cgroup rw,cpu 0 0\nnone /v\\0402 cgroup2 rw 0 0\n");
        return 0;
}

static int entry_remove(const char *path, const struct stat *file, int type, struct FTW *walk)
{
        return remove(path);
}

static int fixture_tear_down(void **state)
{
        CLEANUP(free) struct fixture *fixture = *state;

        close(fixture->fd);
        return nftw(fixture->directory, entry_remove, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_opens(struct fixture *fixture, const char *name, const char *path)
{
        struct error err = { 0 };
        CLEANUP(close) int fd = cgroup_open(&fixture->kernel, name, &err);
        struct stat expected;
        struct stat opened;

        assert_string_equal(err.message, "");
        assert_return_code(fstat(fd, &opened), errno);
        assert_return_code(fstatat(fixture->fd, path, &expected, 0), errno);
        assert_int_equal(opened.st_ino, expected.st_ino);
}

static void assert_refused(struct fixture *fixture, const char *name, enum error_kind kind)
{
        struct error err = { 0 };

        assert_true(cgroup_open(&fixture->kernel, name, &err) < 0);
        assert_int_equal(err.kind, kind);
        assert_true(err.hint[0]);
}

static void path_may_start_with_a_slash(void **state)
{
        assert_opens(*state, "system.slice/cron.service", "v 2/system.slice/cron.service");
        assert_opens(*state, "/system.slice/cron.service/", "v 2/system.slice/cron.service");
        assert_opens(*state, "/", "v 2");
        assert_opens(*state, "a..b", "v 2/a..b");
}

static void unit_is_found_by_its_name(void **state)
{
        assert_opens(*state, "cron.service", "v 2/system.slice/cron.service");
        assert_opens(*state, "cron", "v 2/system.slice/cron.service");
        assert_opens(*state, "cpu", "v 2/system.slice/_cpu.service");
        assert_opens(*state, "getty@tty1",
                     "v 2/system.slice/system-getty.slice/getty@tty1.service");
}

static void what_is_no_cgroup_is_not_found(void **state)
{
        assert_refused(*state, "cro", ERROR_NOT_FOUND);
        assert_refused(*state, "/cron.service", ERROR_NOT_FOUND);
        assert_refused(*state, "inner", ERROR_NOT_FOUND);
        assert_refused(*state, "a..b/cgroup.procs", ERROR_NOT_FOUND);
}

static void path_may_not_climb(void **state)
{
        assert_refused(*state, "..", ERROR_INVALID_PARAMS);
        assert_refused(*state, "/../v 2", ERROR_INVALID_PARAMS);
        assert_refused(*state, "system.slice/..", ERROR_INVALID_PARAMS);
        assert_refused(*state, "", ERROR_INVALID_PARAMS);
}

static void machine_with_only_version_1_is_unsupported(void **state)
{
        fixture_write(*state, "mounts", "cgroup /v1 cgroup rw,cpu 0 0\n");
        assert_refused(*state, "cron", ERROR_UNSUPPORTED);
}

static void removal_is_noticed(void **state)
{
        struct fixture *fixture = *state;
        struct error err = { 0 };
        CLEANUP(close) int fd = cgroup_open(&fixture->kernel, "a..b", &err);

        assert_false(cgroup_is_removed(fd));
        unlinkat(fd, "cgroup.procs", 0);
        assert_return_code(unlinkat(fixture->fd, "v 2/a..b", AT_REMOVEDIR), errno);
        assert_true(cgroup_is_removed(fd));
}

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

int main(void)
{
        const struct CMUnitTest tests[] = {
                FIXTURE_TEST(path_may_start_with_a_slash),
                FIXTURE_TEST(unit_is_found_by_its_name),
                FIXTURE_TEST(what_is_no_cgroup_is_not_found),
                FIXTURE_TEST(path_may_not_climb),
                FIXTURE_TEST(machine_with_only_version_1_is_unsupported),
                FIXTURE_TEST(removal_is_noticed),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
