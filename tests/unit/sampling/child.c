#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/sampling/symbols/child/image.h"
#include "daemon/sampling/symbols/child/sandbox.h"
#include "tests/unit/unit.h"

#define REFUSED(call) ((long)(call) == -1 && errno == EPERM)

/* The number of the first thing that was not refused, or 0. */
static int try_things(void)
{
        struct stat file;

        if (sandbox_enter() < 0)
                return 100;

        const bool refused[] = {
                REFUSED(open("/dev/null", O_RDONLY | O_CLOEXEC)),
                REFUSED(stat("/", &file)),
                REFUSED(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)),
                REFUSED(ptrace(PTRACE_TRACEME, 0, NULL, NULL)),
                REFUSED(kill(0, 0)),
                REFUSED(execl("/bin/false", "false", NULL)),
                REFUSED(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        };
        for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
                if (!refused[i])
                        return (int)i + 1;
        return 0;
}

static void test_the_sandbox_can_open_connect_to_and_trace_nothing(void **state)
{
        pid_t pid = fork();
        int status;

        if (pid == 0)
                _exit(try_things());
        assert_int_equal(waitpid(pid, &status, 0), pid);
        assert_int_equal(status, 0);
}

static void test_a_debug_file_of_another_build_is_refused(void **state)
{
        CLEANUP(buffer_clear) struct buffer file = { 0 };
        CLEANUP(close) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        struct image image = { 0 };

        assert_int_equal(buffer_add_file(&file, fd, SIZE_MAX / 8), 0);
        assert_null(elf_from_memory("#!/bin/sh\n", 10));

        CLEANUP(elf_end) Elf *elf = elf_from_memory(file.data, file.size);
        assert_int_equal(image_read_elf(&image, elf), 0);
        assert_int_equal(image_read_debug_file(&image, elf), 0);

        image.build_id[0] ^= 1;
        assert_int_equal(image_read_debug_file(&image, elf), -ESTALE);
        image_clear(&image);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_sandbox_can_open_connect_to_and_trace_nothing),
                cmocka_unit_test(test_a_debug_file_of_another_build_is_refused),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
