#include <stdio.h>
#include <sys/mman.h>

#include "daemon/sampling/jit/child/jit_code.h"
#include "tests/unit/unit.h"

#define ADD(fd, type, ...) add((fd), (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static void add(int fd, const void *bytes, size_t size)
{
        assert_int_equal(write(fd, bytes, size), size);
}

/* The address's names, each with "@TIME" if it has a time that is not a real one. */
static void assert_names(struct jit_file *file, uint64_t address, const char *expected)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct jit_name names[JIT_MAX_NAMES];
        size_t n_names = jit_file_find(file, address, names);

        for (size_t i = 0; i < n_names; i++) {
                buffer_add_format(&text, "%s%s", i > 0 ? "," : "", names[i].text);
                if (names[i].from_ns > 0 && names[i].from_ns < 1000)
                        buffer_add_format(&text, "@%d", (int)names[i].from_ns);
                assert_true(i == 0 ? names[i].from_ns == 0
                                   : names[i].from_ns >= names[i - 1].from_ns);
        }
        assert_string_equal(text.data ?: "", expected);
}

static void test_a_growing_map_is_read_by_whole_lines(void **state)
{
        CLEANUP(close) int fd = memfd_create("map", MFD_CLOEXEC);
        struct jit_file file = { 0 };

        dprintf(fd, "1000 100 old code\nnot a ");
        assert_int_equal(jit_file_read_map(&file, fd, 0), 1);
        assert_int_equal(jit_file_read_map(&file, fd, 0), 0);
        assert_names(&file, 0x1085, "old code");

        dprintf(fd, "line\n\n0x1080 10 new\r\n1080 10 new\n2000 10 half");
        assert_int_equal(jit_file_read_map(&file, fd, 0), 1);
        assert_names(&file, 0x1085, "old code,new");
        assert_names(&file, 0x1090, "old code");
        assert_names(&file, 0x1100, "");
        assert_names(&file, 0x2000, "");
        assert_int_equal(jit_file_read_map(&file, fd, wall_clock_us() + 5 * US_PER_S), -ESTALE);
        jit_file_clear(&file);
}

static void test_a_map_that_is_written_anew_is_read_from_its_start(void **state)
{
        static const char *const texts[] = { "10 1 a\n20 1 b\n", "30 1 c\n20 1 d\n40 1 e\n",
                                             "20 1 d\n" };
        CLEANUP(close) int fd = memfd_create("map", MFD_CLOEXEC);
        struct jit_file file = { 0 };

        for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
                assert_true(ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0);
                add(fd, texts[i], strlen(texts[i]));
                assert_int_equal(jit_file_read_map(&file, fd, 0), 1);
        }
        assert_names(&file, 0x10, "a");
        assert_names(&file, 0x20, "b,d");
        assert_names(&file, 0x30, "c");
        jit_file_clear(&file);
}

static void add_load(int fd, uint64_t time_ns, uint64_t address, uint64_t size, uint64_t index,
                     const char *name)
{
        ADD(fd, uint32_t, 0, 56 + strlen(name) + 1 + size);
        ADD(fd, uint64_t, time_ns, 0, address, address, size, index);
        add(fd, name, strlen(name) + 1);
        assert_int_equal(ftruncate(fd, lseek(fd, (off_t)size, SEEK_CUR)), 0);
}

static void test_a_dump_has_times_and_moves(void **state)
{
        CLEANUP(close) int fd = memfd_create("dump", MFD_CLOEXEC);
        struct jit_file file = { 0 };

        ADD(fd, uint32_t, 0x4a695444, 1, 40, 0, 0, 1, 0, 0, 0, 0);
        add_load(fd, 10, 0x100, 16, 1, "first");
        add_load(fd, 15, 0x1000000, 3 << 20, 2, "huge");
        add_load(fd, 20, 0x200, 16, 3, "second");
        ADD(fd, uint32_t, 99, 16, 0, 0);
        ADD(fd, uint32_t, 1, 64);
        assert_int_equal(jit_file_read_dump(&file, fd, 0), 1);
        assert_names(&file, 0x208, "second");

        ADD(fd, uint64_t, 30, 0, 0x200, 0x100, 0x200, 16, 1);
        add_load(fd, 40, 0x100, 8, 4, "third");
        assert_int_equal(jit_file_read_dump(&file, fd, 0), 1);
        assert_names(&file, 0x208, "second,first@30");
        assert_names(&file, 0x104, "first,third@40");
        assert_names(&file, 0x1200000, "huge");
        jit_file_clear(&file);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_growing_map_is_read_by_whole_lines),
                cmocka_unit_test(test_a_map_that_is_written_anew_is_read_from_its_start),
                cmocka_unit_test(test_a_dump_has_times_and_moves),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
