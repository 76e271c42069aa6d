/* One object's symbols, by file offset. Nothing here trusts the bytes that it is given. */
#pragma once

#include "daemon/sampling/symbols/child/elf_file.h"
#include "daemon/sampling/symbols/symtab.h"

/* Starts zeroed. */
struct image {
        /* A function that only the unwind tables know has an empty name. */
        struct symtab symtab;
        struct segments segments;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
        size_t build_id_size;
        bool is_stripped;
        /* In its own file or its debug file. */
        bool has_lines;
        /* From .gnu_debuglink: the name of its debug file or NULL, and that file's checksum. */
        char *debug_link;
        uint32_t debug_checksum;
};

void image_clear(struct image *image);

int image_read_elf(struct image *image, Elf *elf);
/* Adds the symbols of the image's debug file. -ESTALE if it is another's. */
int image_read_debug_file(struct image *image, Elf *elf);
