#include "daemon/sampling/symbols/spaces.h"

#include "tests/unit/unit.h"

static int setup(void **state)
{
        *state = malloc(sizeof(struct spaces));
        spaces_init(*state);
        spaces_add_process(*state, 10, "sh");
        return 0;
}

static int teardown(void **state)
{
        spaces_clear(*state);
        free(*state);
        return 0;
}

static void map(struct spaces *spaces, pid_t pid, uint64_t start, uint64_t size, const char *path)
{
        spaces_apply(spaces, &(struct ring_record){
                                     .kind = RING_MAPPING,
                                     .pid = pid,
                                     .tid = pid,
                                     .mapping = { .start = start, .size = size, .path = path } });
}

static void tell(struct spaces *spaces, struct ring_record record)
{
        record.tid = record.tid ?: record.pid;
        spaces_apply(spaces, &record);
}

static const struct mapping *find(struct spaces *spaces, pid_t pid, uint64_t address)
{
        const struct thread *thread = spaces_find_thread(spaces, pid, pid);

        return thread ? space_find_mapping(thread->space, address) : NULL;
}

static void test_the_latest_mapping_of_each_address_counts(void **state)
{
        static const char *const paths[] = { "/a", "/b", "/c", "/d" };
        struct {
                const char *path;
                uint64_t offset;
        } model[64] = { 0 };
        uint64_t seed = 1;

        for (int round = 0; round < 500; round++) {
                uint64_t start = random_below(&seed, 56), size = 1 + random_below(&seed, 8);
                const char *path = paths[random_below(&seed, ARRAY_SIZE(paths))];

                map(*state, 10, start, size, path);
                for (uint64_t i = 0; i < size; i++) {
                        model[start + i].path = path;
                        model[start + i].offset = i;
                }
                for (uint64_t address = 0; address < ARRAY_SIZE(model); address++) {
                        const struct mapping *mapping = find(*state, 10, address);

                        assert_true(string_equal(mapping ? mapping->object->path : NULL,
                                                 model[address].path));
                        assert_true(!mapping || address - mapping->bias == model[address].offset);
                }
        }
}

static void test_a_fork_copies_the_mappings_and_an_exec_drops_them(void **state)
{
        map(*state, 10, 100, 10, "/bin/sh");
        tell(*state, (struct ring_record){ .kind = RING_FORK, .pid = 20, .parent_tid = 10 });
        map(*state, 20, 200, 10, "/lib/child.so");
        assert_string_equal(find(*state, 20, 105)->object->path, "/bin/sh");
        assert_null(find(*state, 10, 205));

        tell(*state, (struct ring_record){ .kind = RING_EXEC, .pid = 20, .name = "ls" });
        assert_null(find(*state, 20, 105));
        assert_non_null(find(*state, 10, 105));
        assert_string_equal(spaces_find_thread(*state, 20, 20)->space->name, "ls");
}

static void test_a_reused_pid_keeps_nothing_of_its_last_process(void **state)
{
        map(*state, 10, 100, 10, "/bin/sh");
        tell(*state, (struct ring_record){ .kind = RING_FORK, .pid = 10, .parent_tid = 999 });
        assert_null(find(*state, 10, 105));
}

static void test_a_process_lasts_as_long_as_any_of_its_threads(void **state)
{
        struct spaces *spaces = *state;

        map(spaces, 10, 100, 10, "/bin/sh");
        tell(spaces, (struct ring_record){ RING_FORK, .pid = 10, .tid = 11, .parent_tid = 10 });
        tell(spaces, (struct ring_record){ RING_EXIT, .time_ns = 1, .pid = 10 });
        assert_non_null(find(spaces, 10, 105));

        tell(spaces, (struct ring_record){ RING_EXIT, .time_ns = 5 * NS_PER_S, .pid = 99 });
        assert_non_null(space_find_mapping(spaces_find_thread(spaces, 10, 11)->space, 105));

        tell(spaces,
             (struct ring_record){ RING_EXIT, .time_ns = 5 * NS_PER_S, .pid = 10, .tid = 11 });
        tell(spaces, (struct ring_record){ RING_EXIT, .time_ns = 9 * NS_PER_S, .pid = 99 });
        assert_true(spaces->n_threads == 0 && spaces->n_mappings == 0);
}

static void test_maps_give_the_code_of_a_running_process(void **state)
{
        char text[] = "1000-2000 r--p 00000000 08:01 42      /opt/my app (deleted)\n"
                      "2000-3000 r-xp 00001000 08:01 42      /opt/my app (deleted)\n"
                      "5000-6000 rwxp 00000000 00:00 0 \n"
                      "rubbish x\n"
                      "7fff00000000-7fff00002000 r-xp 00000000 00:00 0    [vdso]\n";

        spaces_add_maps(*state, spaces_find_thread(*state, 10, 10)->space, text);
        assert_null(find(*state, 10, 0x1000));
        assert_string_equal(find(*state, 10, 0x2000)->object->path, "/opt/my app");
        assert_int_equal(find(*state, 10, 0x2000)->object->identity.inode, 42);
        assert_int_equal(0x2010 - find(*state, 10, 0x2010)->bias, 0x1010);
        assert_int_equal(find(*state, 10, 0x5000)->object->kind, OBJECT_KIND_JIT);
        assert_int_equal(find(*state, 10, 0x7fff00000000)->object->kind, OBJECT_KIND_VDSO);
}

static void test_only_mappings_that_were_known_before_count_for_earlier_samples(void **state)
{
        char text[] = "1000-2000 r-xp 00000000 08:01 1 /same\n"
                      "3000-4000 r-xp 00000000 08:01 2 /other\n"
                      "5000-6000 r-xp 00001000 08:01 3 /moved\n"
                      "7000-8000 r-xp 00000000 08:01 4 /new\n";
        struct space *space = spaces_add_process(*state, 20, "sh");

        map(*state, 10, 0x1000, 0x1000, "/same");
        map(*state, 10, 0x3000, 0x1000, "/replaced");
        map(*state, 10, 0x5000, 0x1000, "/moved");
        spaces_add_maps(*state, space, text);
        space_date_mappings(space, spaces_find_thread(*state, 10, 10)->space, 77);
        assert_int_equal(find(*state, 20, 0x1000)->since_ns, 0);
        for (uint64_t address = 0x3000; address <= 0x7000; address += 0x2000)
                assert_int_equal(find(*state, 20, address)->since_ns, 77);
}

static void test_doubt_is_inherited_and_ends_with_an_exec_or_in_time(void **state)
{
        struct spaces *spaces = *state;

        spaces_doubt(spaces, NS_PER_S);
        tell(spaces, (struct ring_record){ RING_FORK, .pid = 20, .parent_tid = 10 });
        assert_int_equal(spaces_find_thread(spaces, 20, 20)->space->doubted_ns, NS_PER_S);
        tell(spaces, (struct ring_record){ RING_EXEC, .pid = 20, .name = "cc" });
        assert_int_equal(spaces_find_thread(spaces, 20, 20)->space->doubted_ns, 0);

        spaces_doubt(spaces, 100 * NS_PER_S);
        assert_null(spaces_find_thread(spaces, 10, 10));
        assert_non_null(spaces_find_thread(spaces, 20, 20));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
        const struct CMUnitTest tests[] = {
                TEST(test_the_latest_mapping_of_each_address_counts),
                TEST(test_a_fork_copies_the_mappings_and_an_exec_drops_them),
                TEST(test_a_reused_pid_keeps_nothing_of_its_last_process),
                TEST(test_a_process_lasts_as_long_as_any_of_its_threads),
                TEST(test_maps_give_the_code_of_a_running_process),
                TEST(test_only_mappings_that_were_known_before_count_for_earlier_samples),
                TEST(test_doubt_is_inherited_and_ends_with_an_exec_or_in_time),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
