/* The unwinder on this program's own stack, whose frames the compiler knows. */
#include <fcntl.h>
#include <link.h>
#include <signal.h>

#include "daemon/sampling/unwind/child/walk.h"
#include "tests/unit/unit.h"

enum {
        DEPTH = 5,
        MAX_OBJECTS = 64
};

static struct {
        struct unwind_mapping mappings[MAX_OBJECTS];
        const char *paths[MAX_OBJECTS];
        struct walk_input input;
        char stack[1 << 15];
        /* Innermost first. */
        uint64_t return_addresses[DEPTH];
        struct walk_result result;
        unsigned n_loads;
} own;

static int add_object(struct dl_phdr_info *info, size_t size, void *unused)
{
        for (const ElfW(Phdr) *header = info->dlpi_phdr;
             header < info->dlpi_phdr + info->dlpi_phnum; header++) {
                uint64_t start = info->dlpi_addr + header->p_vaddr;
                size_t n = own.input.n_mappings;

                if (header->p_type != PT_LOAD || !(header->p_flags & PF_X) || n + 1 == MAX_OBJECTS)
                        continue;
                own.mappings[own.input.n_mappings++] =
                        (struct unwind_mapping){ start, start + header->p_memsz,
                                                 start - header->p_offset, n + 1 };
                own.paths[n + 1] = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe";
        }
        return 0;
}

static int compare_mappings(const void *a, const void *b)
{
        return ((const struct unwind_mapping *)a)->start < ((const struct unwind_mapping *)b)->start
                       ? -1
                       : 1;
}

static const struct unwind_mapping *mapping_at(uint64_t address)
{
        for (size_t i = 0; i < own.input.n_mappings; i++)
                if (address >= own.mappings[i].start && address < own.mappings[i].end)
                        return &own.mappings[i];
        return NULL;
}

/* Through a file, which a sanitizer does not watch. */
static struct stack_copy copy_from(uint64_t address)
{
        CLEANUP(close) int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
        ssize_t size = pread(fd, own.stack, sizeof(own.stack), (off_t)address);

        return (struct stack_copy){ address, own.stack, (size_t)MAX(size, 0) };
}

static void take_sample(int number, siginfo_t *info, void *context)
{
        struct stack_copy frame = copy_from(MIN((uintptr_t)info, (uintptr_t)context));

        assert_true(registers_from_signal_frame(&own.input.registers, &frame, frame.address));
        own.input.copy = copy_from(own.input.registers.values[REGISTER_SP]);
}

__attribute__((noinline)) static void descend(int depth)
{
        volatile uint64_t address = (uintptr_t)__builtin_return_address(0);

        if (depth > 0)
                descend(depth - 1);
        else
                raise(SIGUSR1);
        own.return_addresses[depth] = address;
}

static int set_up(void **state)
{
        sigaction(SIGUSR1,
                  &(struct sigaction){ .sa_sigaction = take_sample, .sa_flags = SA_SIGINFO }, NULL);
        descend(DEPTH - 1);
        dl_iterate_phdr(add_object, NULL);
        qsort(own.mappings, own.input.n_mappings, sizeof(*own.mappings), compare_mappings);
        own.input.mappings = own.mappings;
        return 0;
}

static const struct walk_result *walk(struct rules *rules, const struct walk_input *input)
{
        while (walk_stack(&own.result, rules, input) == -ENOENT) {
                uint64_t object = mapping_at(own.result.wanted_address)->object;
                CLEANUP(close) int fd = open(own.paths[object], O_RDONLY | O_CLOEXEC);
                struct tables *tables = NULL;

                tables_open(&tables, fd, -1, &(struct file_claim){ .since_us = INT64_MAX });
                assert_int_equal(rules_add_file(rules, object, tables), 0);
                own.n_loads++;
        }
        return &own.result;
}

static void test_the_frames_are_the_compilers_and_rules_outlast_their_files(void **state)
{
        struct rules rules;

        rules_init(&rules);
        for (int turn = 0; turn < 2; turn++) {
                own.n_loads = 0;
                const struct walk_result *result = walk(&rules, &own.input);

                assert_int_equal(result->stack.end, STACK_END_WHOLE);
                assert_non_null(memmem(result->frames, result->stack.n_frames * WORD,
                                       own.return_addresses, sizeof(own.return_addresses)));
                assert_int_equal(own.n_loads > 0, turn == 0);
                rules_close_files(&rules);
        }
        rules_clear(&rules);
}

static void test_a_shorter_copy_gives_the_same_frames_and_says_that_it_ended(void **state)
{
        struct walk_input input = own.input;
        struct rules rules;

        rules_init(&rules);
        const struct walk_result whole = *walk(&rules, &input);
        for (input.copy.size = 0; input.copy.size < own.input.copy.size; input.copy.size += WORD) {
                const struct walk_result *part = walk(&rules, &input);

                assert_memory_equal(part->frames, whole.frames, part->stack.n_frames * WORD);
                assert_int_equal(part->stack.end, part->stack.n_frames == whole.stack.n_frames
                                                          ? STACK_END_WHOLE
                                                          : STACK_END_COPY_ENDED);
        }
        rules_clear(&rules);
}

static void test_a_word_that_is_no_code_is_never_a_frame(void **state)
{
        static uint64_t words[sizeof(own.stack) / WORD];
        struct walk_input input = own.input;
        unsigned seed = 1;
        struct rules rules;

        rules_init(&rules);
        input.copy.bytes = (const char *)words;
        for (int turn = 0; turn < 2000; turn++) {
                memcpy(words, own.stack, sizeof(words));
                for (int i = 0; i < 8; i++)
                        words[rand_r(&seed) % 200] ^= UINT64_C(1) << rand_r(&seed) % 64;

                const struct walk_result *result = walk(&rules, &input);
                for (size_t i = 1; i < result->stack.n_frames; i++)
                        assert_non_null(mapping_at((result->frames[i] & ~UNWIND_FRAME_EXACT) - 1));
        }
        rules_clear(&rules);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_frames_are_the_compilers_and_rules_outlast_their_files),
                cmocka_unit_test(test_a_shorter_copy_gives_the_same_frames_and_says_that_it_ended),
                cmocka_unit_test(test_a_word_that_is_no_code_is_never_a_frame),
        };

        return cmocka_run_group_tests(tests, set_up, NULL);
}
