/* Any bytes as a file with DWARF. */
#include <assert.h>

#include "daemon/sampling/lines/child/debug_info.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(buffer_clear) struct buffer copy = { 0 };
        struct source_line lines[PLACE_MAX_FUNCTIONS];
        GElf_Ehdr header;

        buffer_add(&copy, data, size);
        CLEANUP(elf_end) Elf *elf = elf_from_memory(copy.data, copy.size);
        CLEANUP(debug_info_free) struct debug_info *info = NULL;
        if (!elf || !gelf_getehdr(elf, &header) || debug_info_new(&info, elf) < 0)
                return 0;

        debug_info_link(info);
        for (uint64_t i = 0; i < 32; i++) {
                size_t n_lines = debug_info_find(info, header.e_entry + i, lines);

                assert(n_lines <= PLACE_MAX_FUNCTIONS);
                assert(n_lines == 0 || (lines[0].file && !lines[0].function));
        }
        return 0;
}
