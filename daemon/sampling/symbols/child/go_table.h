/* The table of functions that Go's runtime needs, and so survives stripping. Go 1.18 and later. */
#pragma once

#include "daemon/sampling/symbols/child/elf_file.h"

/* Its bytes are the file's. */
struct go_table {
        size_t n_functions;
        uint64_t text_address;
        /* The size of the shortest instruction. */
        uint8_t quantum;
        /* Where a function's flags lie in its entry, which depends on the version. */
        uint8_t flags_at;
        struct cursor names;
        struct cursor values;
        struct cursor functions;
};

struct go_function {
        uint64_t start;
        uint64_t end;
        const char *name;
        /* It is the outermost of its stack. */
        bool is_top;
        /* It sets the stack pointer in a way that its frame sizes do not describe. */
        bool switches_stacks;
        struct cursor frame_sizes;
};

/* A file without such a table gives one without functions. */
struct go_table go_table_read(Elf *elf);

/* These two fail for a damaged entry. */
bool go_table_get(const struct go_table *table, size_t index, struct go_function *ret);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret);

/* How far the stack pointer at an address lies below that at the function's entry, or -1. */
int64_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address);
