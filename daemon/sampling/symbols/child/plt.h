/*
 * The stubs through which a file calls into others. Linkers lay them out in many ways, so each is
 * recognized by its instructions, and named by the relocation of the slot that it jumps through.
 */
#pragma once

#include "daemon/sampling/symbols/child/elf_file.h"

struct plt_stub {
        uint64_t address;
        uint64_t size;
        /* Its first bytes, up to and with the jump, which touch neither the stack nor lr. */
        uint64_t jump_size;
        /* What it leads to. For an ifunc of the same file it is NULL, and there is a resolver. */
        const char *name;
        uint64_t resolver;
};

/* By address, for the caller to free. The names are the file's. x86-64 and arm64 only. */
int plt_read(Elf *elf, struct plt_stub **ret, size_t *ret_n);
