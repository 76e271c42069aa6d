/* One object's symbols, by file offset. Nothing here trusts the bytes that it is given. */
#pragma once

#include "daemon/sampling/symbols/protocol.h"
#include "daemon/sampling/symbols/symtab.h"

/* Where a part of the file lies among the addresses that its symbols have. */
struct segment {
        uint64_t address;
        uint64_t offset;
        uint64_t size;
};

/* Starts zeroed. */
struct image {
        struct symtab symtab;
        struct segment *segments;
        size_t n_segments;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
        size_t build_id_size;
        bool is_stripped;
        /* Of a perf map: how much has been read. */
        size_t n_bytes_read;
};

void image_clear(struct image *image);

/* These two fail with -ENOEXEC for what is no ELF file. */
int image_read_elf(struct image *image, const void *data, size_t size);
/* Adds the symbols of the image's debug file. -ESTALE if it is another's. */
int image_read_debug_file(struct image *image, const void *data, size_t size);

/* Adds the whole lines that are new. Of entries that overlap, the later one counts. */
int image_read_perf_map(struct image *image, const char *text, size_t size);
