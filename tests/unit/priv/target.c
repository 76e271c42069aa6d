#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/priv/target.h"
#include "tests/unit/priv/actor.h"

/* Far from anything that a loader or a sanitizer takes. */
#define MAPPED_AT UINT64_C(0x70000000)
#define DEBUG_DIRECTORY "usr/lib/debug/.build-id/ab"

static void file_make(const char *path, const char *original, uid_t uid, gid_t gid, mode_t mode)
{
        CLEANUP(close) int from = open(original, O_RDONLY | O_CLOEXEC);
        CLEANUP(close) int to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0);

        assert_true(sendfile(to, from, NULL, 1 << 24) > 0);
        assert_return_code(fchown(to, uid, gid), errno);
        assert_return_code(fchmod(to, mode), errno);
}

static void container_fill(void)
{
        const char *directories[] = {
                "tmp",           "usr", "usr/lib", "usr/lib/debug", "usr/lib/debug/.build-id",
                DEBUG_DIRECTORY,
        };

        umask(0);
        for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
                assert_return_code(mkdir(directories[i], 0755), errno);
        assert_return_code(mkdir("closed", 0700), errno);

        file_make("public", "/bin/true", 0, 0, 0755);
        file_make("secret", "/bin/true", 0, 0, 0711);
        file_make("staff", "/bin/true", 0, STAFF, 0750);
        file_make("closed/public", "/bin/true", 0, 0, 0755);
        file_make("text", "/etc/passwd", 0, 0, 0644);
        file_make("tmp/perf-1.map", "/etc/passwd", ALICE, ALICE, 0600);
        file_make("tmp/perf-2.map", "/etc/passwd", BOB, BOB, 0644);
        file_make("tmp/notes", "/etc/passwd", ALICE, ALICE, 0600);
        assert_return_code(symlink("notes", "tmp/perf-3.map"), errno);
        assert_return_code(link("tmp/notes", "tmp/perf-4.map"), errno);
        assert_return_code(mkfifo("fifo", 0666), errno);
        assert_return_code(symlink("/bin/true", "absolute"), errno);
        assert_return_code(symlink("../../bin/true", "relative"), errno);
        assert_return_code(symlink("closed", "door"), errno);
        assert_return_code(symlink("loop", "loop"), errno);
        assert_return_code(symlink("../../../../../public", DEBUG_DIRECTORY "/cdef.debug"), errno);
}

/* Alice is pid 1 in a root of her own, and has mapped a file that she could not open. */
static void container_enter(void)
{
        assert_return_code(unshare(CLONE_NEWNS), errno);
        assert_return_code(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL), errno);
        assert_return_code(mount("tmpfs", "/tmp", "tmpfs", 0, "mode=755"), errno);
        assert_return_code(chdir("/tmp"), errno);
        container_fill();

        file_make("deleted", "/bin/true", 0, 0, 0700);
        int fd = open("deleted", O_RDONLY | O_CLOEXEC);
        assert_true(mmap((void *)MAPPED_AT, 1, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd,
                         0) != MAP_FAILED);
        unlink("deleted");

        assert_return_code(chroot("."), errno);
        enter_pid_namespace();
        become_alice();
}

struct scene {
        struct actor alice;
        struct priv *priv;
        struct target_root *root;
};

static struct scene scene_start(void)
{
        struct scene scene = { .alice = actor_start(container_enter, NULL) };

        scene.priv = priv_start();
        assert_int_equal(target_root_new(&scene.root, scene.priv, scene.alice.pid), 0);
        return scene;
}

static int open_path(const struct scene *scene, const char *path)
{
        const struct mapped_file file = { .path = path };

        return MIN(target_open_mapped(scene->priv, scene->root, scene->alice.pid, &file), 0);
}

static int open_perf_map(const struct scene *scene, pid_t inner_pid)
{
        CLEANUP(target_root_free) struct target_root *tmp = NULL;

        assert_int_equal(target_tmp_new(&tmp, scene->priv, scene->root), 0);
        tmp->inner_pid = inner_pid;
        return target_open_perf_map(scene->priv, tmp);
}

ROOT_TEST(mapped_file_opens_even_when_deleted_and_unreadable)
{
        struct mapped_file file = { MAPPED_AT, MAPPED_AT + (unsigned)getpagesize(), 0, "/deleted" };
        struct scene scene = scene_start();
        struct buffer maps = { 0 };

        assert_int_equal(
                buffer_add_file(&maps, target_open_maps(scene.priv, scene.alice.pid), 1 << 20), 0);
        assert_contains(maps.data, "70000000-");

        int fd = target_open_mapped(scene.priv, scene.root, scene.alice.pid, &file);
        assert_true(fd >= 0);
        assert_int_equal(fcntl(fd, F_GETFL) & O_ACCMODE, O_RDONLY);
}

ROOT_TEST(path_opens_only_with_the_owners_rights)
{
        struct scene scene = scene_start();

        assert_int_equal(open_path(&scene, "/public"), 0);
        assert_int_equal(open_path(&scene, "/staff"), 0);
        assert_int_equal(open_path(&scene, "/secret"), -EACCES);
        assert_int_equal(open_path(&scene, "/closed/public"), -EACCES);
        assert_int_equal(open_path(&scene, "/door/public"), -EACCES);
}

ROOT_TEST(path_does_not_leave_the_root)
{
        struct scene scene = scene_start();

        assert_int_equal(open_path(&scene, "/../bin/true"), -ENOENT);
        assert_int_equal(open_path(&scene, "/absolute"), -ENOENT);
        assert_int_equal(open_path(&scene, "/relative"), -ENOENT);
        assert_int_equal(open_path(&scene, "/loop"), -ELOOP);
}

ROOT_TEST(only_the_program_that_was_mapped_is_handed_out)
{
        const struct mapped_file replaced = { .inode = UINT64_MAX, .path = "/public" };
        struct scene scene = scene_start();

        assert_int_equal(open_path(&scene, "/text"), -ENOEXEC);
        assert_int_equal(open_path(&scene, "/fifo"), -ENOEXEC);
        assert_int_equal(open_path(&scene, "/usr"), -ENOEXEC);
        assert_int_equal(target_open_mapped(scene.priv, scene.root, 0, &replaced), -ESTALE);
}

ROOT_TEST(root_outlives_its_process)
{
        const uint8_t build_id[] = { 0xab, 0xcd, 0xef };
        struct scene scene = scene_start();

        close(scene.alice.fd);
        wait(NULL);
        assert_int_equal(target_open_maps(scene.priv, scene.alice.pid), -ENOENT);
        assert_int_equal(open_path(&scene, "/public"), 0);
        assert_true(target_open_debug_file(scene.priv, scene.root, build_id, 3) >= 0);
        assert_int_equal(target_open_debug_file(scene.priv, scene.root, build_id, 2), -ENOENT);
        assert_true(open_perf_map(&scene, scene.root->inner_pid) >= 0);
}

ROOT_TEST(perf_map_is_neither_anothers_nor_a_link)
{
        struct scene scene = scene_start();

        assert_int_equal(open_perf_map(&scene, 2), -EACCES);
        assert_int_equal(open_perf_map(&scene, 3), -ENOEXEC);
        assert_int_equal(open_perf_map(&scene, 4), -EACCES);
}

ROOT_TEST(kallsyms_reads_as_it_does_for_root)
{
        char expected[4096] = "";
        char text[4096] = "";

        assert_true(read(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC), expected, 4000) > 0);
        assert_true(read(kallsyms_open(priv_start()), text, 4000) > 0);
        assert_string_equal(text, expected);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(mapped_file_opens_even_when_deleted_and_unreadable),
                cmocka_unit_test(path_opens_only_with_the_owners_rights),
                cmocka_unit_test(path_does_not_leave_the_root),
                cmocka_unit_test(only_the_program_that_was_mapped_is_handed_out),
                cmocka_unit_test(root_outlives_its_process),
                cmocka_unit_test(perf_map_is_neither_anothers_nor_a_link),
                cmocka_unit_test(kallsyms_reads_as_it_does_for_root),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
