/* An ELF program or library in memory. Nothing here trusts its bytes. */
#pragma once

#include <gelf.h>

#include "daemon/sampling/symbols/protocol.h"
#include "proto/buffer.h"

DEFINE_CLEANUP(Elf, elf_end)

/* Where a part of the file lies among the addresses that its symbols and tables use. */
struct segment {
        uint64_t address;
        uint64_t offset;
        uint64_t size;
};

/* The executable segments. Starts zeroed. */
struct segments {
        struct segment *all;
        size_t n;
};

int segments_read(struct segments *segments, Elf *elf);
/* These two give NULL outside the code. */
const struct segment *segments_at_address(const struct segments *segments, uint64_t address);
const struct segment *segments_at_offset(const struct segments *segments, uint64_t offset);

/* A private mapping of a whole file. Starts zeroed. */
struct mapped {
        void *data;
        size_t size;
        int64_t written_us;
};

int mapped_open(struct mapped *mapped, int fd);
void mapped_clear(struct mapped *mapped);
static inline void mapped_clear_cleanup(struct mapped *mapped)
{
        mapped_clear(mapped);
}

/* A mapped file with libelf's view of it. Starts zeroed. */
struct elf_file {
        struct mapped mapped;
        Elf *elf;
};

/* Clear it after a failure, too. */
int elf_file_open(struct elf_file *file, int fd);
void elf_file_clear(struct elf_file *file);
DEFINE_CLEAR(struct elf_file, elf_file_clear)

/* Our own vDSO, which is every 64-bit process's. Empty if there is none. */
struct cursor vdso_bytes(void);

/* The bytes must outlive it. NULL for what is no ELF file. */
Elf *elf_from_memory(const void *data, size_t size);
/* Gives its size, or 0. The kernel reports no longer one, so the start of it has to do. */
size_t elf_read_build_id(Elf *elf, uint8_t ret[static BUILD_ID_MAX_BYTES]);
/* Whether this is the file that a process has mapped, and not another at its path. */
bool elf_was_mapped(Elf *elf, int fd, const struct mapped *mapped, const struct file_claim *claim);

/* "" if it has none. */
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);
/* NULL unless there is such a section with contents. */
Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *ret_header);
/* Whether it has DWARF's table of lines. */
bool elf_has_lines(Elf *elf);
/* Empty for NULL, and for a section without contents. */
struct cursor elf_section_bytes(Elf_Scn *section);

/* A number of up to 8 bytes, in the byte order of x86-64 and arm64. Past the end it is 0. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
        const void *bytes = cursor_take(cursor, size);
        uint64_t number = 0;

        if (bytes)
                memcpy(&number, bytes, size);
        return number;
}

/* What follows the first bytes. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t position)
{
        cursor_take(&cursor, position);
        return cursor.failed ? (struct cursor){ .failed = true } : cursor;
}
