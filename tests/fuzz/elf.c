/* Any bytes as a program: named, and then unwound from each symbol with the same bytes as stack. */
#include <assert.h>

#include "daemon/sampling/symbols/child/image.h"
#include "daemon/sampling/unwind/child/walk.h"

enum {
        MAX_WALKS = 32
};

static void walk_from(struct rules *rules, uint64_t pc, struct cursor bytes)
{
        static struct walk_result result;
        const struct unwind_mapping mapping = { .end = bytes.size, .object = 1 };
        struct walk_input input = {
                .registers = { .pc = pc, .known = (UINT64_C(1) << N_REGISTERS) - 1 },
                .copy = { .bytes = (const char *)bytes.data, .size = bytes.size },
                .chain = (const void *)bytes.data,
                .n_chain = bytes.size / WORD,
                .mappings = &mapping,
                .n_mappings = 1,
        };

        for (size_t i = 0; i < N_REGISTERS; i++)
                input.registers.values[i] = i == REGISTER_SP ? 0 : (pc + i) * WORD % bytes.size;
        assert(walk_stack(&result, rules, &input) == 0);
        for (size_t i = 1; i < result.stack.n_frames; i++)
                assert((result.frames[i] & ~UNWIND_FRAME_EXACT) <= bytes.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        /* libelf may write to it. */
        CLEANUP(free) uint8_t *copy = memcpy(malloc(size + 1), data, size);
        CLEANUP(elf_end) Elf *elf = elf_from_memory(copy, size);
        const struct cursor bytes = { copy, size };
        struct tables *tables = NULL;
        struct image image = { 0 };
        struct rules rules;

        if (!elf)
                return 0;

        image_read_elf(&image, elf);
        tables_from_memory(&tables, bytes);
        rules_init(&rules);
        rules_add_file(&rules, 1, tables);
        for (size_t i = 0; i < MIN(image.symtab.n_entries, MAX_WALKS); i++) {
                const struct symtab_entry *entry = &image.symtab.entries[i];
                struct symbol symbol;

                assert(symtab_find(&image.symtab, entry->start, &symbol));
                walk_from(&rules, entry->start, bytes);
                walk_from(&rules, entry->end - 1, bytes);
        }
        rules_clear(&rules);
        image_clear(&image);
        return 0;
}
