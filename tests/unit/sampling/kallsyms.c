#include "daemon/sampling/symbols/kallsyms.h"

#include <sys/mman.h>

#include "tests/unit/unit.h"

static void read_text(struct kallsyms *kallsyms, const char *text)
{
        int fd = memfd_create("kallsyms", MFD_CLOEXEC);

        assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
        assert_int_equal(kallsyms_read(kallsyms, fd), 0);
}

static const char *name_at(const struct symtab *symtab, uint64_t address)
{
        struct symbol symbol;

        return symtab_find(symtab, address, &symbol) ? symbol.name : "";
}

static void test_a_function_reaches_the_next_but_not_past_its_module(void **state)
{
        struct kallsyms kallsyms = KALLSYMS_INIT;

        read_text(&kallsyms, "ffff000000001000 T _stext\n"
                             "ffff000000001000 T start\n"
                             "ffff000000009000 t local\n"
                             "ffff00000000a000 T _etext\n"
                             "ffff00000000f000 D data\n"
                             "ffff000000100000 t first\t[ext4]\n"
                             "ffff000000102100 t last\t[ext4]\n"
                             "ffff000000108000 t other\t[xfs]\n");
        assert_string_equal(name_at(&kallsyms.symtab, 0xffff000000008fff), "start");
        assert_string_equal(name_at(&kallsyms.symtab, 0xffff000000009000), "local");
        assert_string_equal(name_at(&kallsyms.symtab, 0xffff00000000f000), "");
        assert_string_equal(name_at(&kallsyms.symtab, 0xffff000000102000), "first");
        assert_string_equal(name_at(&kallsyms.symtab, 0xffff000000102200), "last");
        assert_string_equal(name_at(&kallsyms.symtab, 0xffff000000104000), "");
        kallsyms_forget(&kallsyms);
}

static void test_hidden_addresses_name_nothing(void **state)
{
        struct kallsyms kallsyms = KALLSYMS_INIT;

        read_text(&kallsyms, "0000000000000000 T _stext\n0000000000000000 T schedule\n");
        assert_string_equal(name_at(&kallsyms.symtab, 0), "");
        assert_string_equal(name_at(&kallsyms.symtab, 0xffffffff81000000), "");
        kallsyms_forget(&kallsyms);
}

static void test_a_range_that_is_found_has_one_answer_throughout(void **state)
{
        for (uint64_t seed = 0; seed < 200; seed++) {
                char model[80] = { 0 };
                struct symtab symtab = { 0 };
                uint64_t random = seed;
                struct symbol symbol;

                for (const char *name = "abcdefghij"; *name; name++) {
                        uint64_t start = random_below(&random, 64),
                                 size = random_below(&random, 16);

                        memset(model + start, *name, size);
                        struct symtab_entry entry = { .start = start, .end = start + size };

                        assert_int_equal(symtab_add(&symtab, entry, name, 1), 0);
                }
                symtab_sort(&symtab);

                for (uint64_t at = 0; at < sizeof(model); at++) {
                        assert_int_equal(symtab_find(&symtab, at, &symbol), model[at] != 0);
                        assert_true(!model[at] || (symbol.start <= at && at < symbol.end));
                        for (uint64_t i = symbol.start; model[at] && i < symbol.end; i++)
                                assert_int_equal(symbol.name[0], model[i]);
                }
                symtab_clear(&symtab);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_function_reaches_the_next_but_not_past_its_module),
                cmocka_unit_test(test_hidden_addresses_name_nothing),
                cmocka_unit_test(test_a_range_that_is_found_has_one_answer_throughout),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
