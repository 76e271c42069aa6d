/* Files, lines and inlined functions from DWARF. A unit is read when it is first asked about. */
#pragma once

#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/child/elf_file.h"

struct debug_info;

/* The file must outlive it, and its section headers be writable. -ENODATA: it has no DWARF. */
int debug_info_new(struct debug_info **ret, Elf *elf);
void debug_info_free(struct debug_info *info);
DEFINE_CLEANUP(struct debug_info, debug_info_free)

/* The file into which dwz has moved what several have in common. */
struct debug_link {
        /* NULL if there is none. It may be relative to the file that has the link. */
        const char *path;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
        size_t build_id_size;
};

struct debug_link debug_info_link(const struct debug_info *info);
/* Before the first look-up. -ESTALE if it is not the file that the link means. */
int debug_info_add_linked(struct debug_info *info, Elf *elf);

/*
 * Gives the number of lines at an address, as struct code_place has them, or 0. The first has no
 * function, since the symbols name that. The texts last until the next call.
 */
size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct source_line ret[static PLACE_MAX_FUNCTIONS]);
