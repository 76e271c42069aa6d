#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/sampling/symbols/child/image.h"
#include "daemon/sampling/symbols/child/sandbox.h"
#include "daemon/sampling/symbols/child/symbol_cache.h"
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

static void test_cached_symbols_answer_as_their_table_did(void **state)
{
        struct symbol_cache cache = { 0 };

        for (uint64_t seed = 0; seed < 100; seed++) {
                struct symtab symtab = { 0 };
                uint64_t random = seed;

                for (uint64_t i = 0; i < 3 * seed; i++) {
                        uint64_t start = random_below(&random, 2000);
                        struct symtab_entry entry = { start, start + random_below(&random, 30),
                                                      .rank = random_below(&random, 3),
                                                      .is_open = i % 7 == 0, .is_local = i % 2 };

                        assert_int_equal(symtab_add(&symtab, entry, &"abcdefghij"[i % 8], i % 3),
                                         0);
                }
                symtab_sort(&symtab);
                assert_int_equal(symbol_cache_put(&cache, 5, &symtab, 0), 0);

                const struct cached_symbols *cached = symbol_cache_get(&cache, 5, 0);
                for (uint64_t at = 0; at < 2100; at++) {
                        struct symbol right, found;
                        bool exists = symtab_find(&symtab, at, &right);

                        assert_int_equal(cached_symbols_find(cached, at, &found), exists);
                        if (!exists)
                                continue;
                        assert_int_equal(found.start, right.start);
                        assert_int_equal(found.end, right.end);
                        assert_int_equal(found.entry, right.entry);
                        assert_string_equal(found.name, right.name);
                }
                symtab_clear(&symtab);
        }
        symbol_cache_clear(&cache);
        assert_int_equal(cache.n_bytes, 0);
}

static void test_symbols_give_way_once_they_are_idle(void **state)
{
        const size_t size = SYMBOL_CACHE_BYTES / 4;
        CLEANUP(free) char *name = malloc(size);
        struct symbol_cache cache = { 0 };
        struct symtab symtab = { 0 };

        assert_int_equal(
                symtab_add(&symtab, (struct symtab_entry){ 1, 2 }, memset(name, 'f', size), size),
                0);
        symtab_sort(&symtab);
        for (uint32_t object = 0; object < 6; object++)
                assert_int_equal(symbol_cache_put(&cache, object, &symtab, object), 0);
        assert_true(cache.n_bytes > 6 * size);

        assert_non_null(symbol_cache_get(&cache, 0, 2 * SYMBOL_CACHE_IDLE_NS));
        assert_true(cache.n_bytes <= SYMBOL_CACHE_BYTES);
        for (uint32_t object = 1; object < 6; object++)
                assert_int_equal(symbol_cache_get(&cache, object, 2 * SYMBOL_CACHE_IDLE_NS) != NULL,
                                 object >= 4);
        symtab_clear(&symtab);
        symbol_cache_clear(&cache);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_sandbox_can_open_connect_to_and_trace_nothing),
                cmocka_unit_test(test_a_debug_file_of_another_build_is_refused),
                cmocka_unit_test(test_cached_symbols_answer_as_their_table_did),
                cmocka_unit_test(test_symbols_give_way_once_they_are_idle),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
