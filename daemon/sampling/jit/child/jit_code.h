/* What a JIT has called its addresses over time. Nothing here trusts the files that it is given. */
#pragma once

#include "daemon/sampling/jit/protocol.h"
#include "daemon/sampling/symbols/symtab.h"

enum {
        JIT_MAX_VERSIONS = 8
};

/* A file from one rewrite to the next. An entry's rank is its number, and indexes the details. */
struct jit_version {
        struct symtab symtab;
        struct jit_detail *details;
        size_t n_details;
        bool is_sorted;
        /* When it was rewritten. */
        uint64_t ended_ns;
};

/* A perf map or a jitdump, which may grow or be written anew. Starts zeroed. */
struct jit_file {
        /* Oldest first. */
        struct jit_version versions[JIT_MAX_VERSIONS];
        size_t n_versions;
        /* As of the last look. */
        uint64_t size;
        int64_t written_ns;
        uint64_t looked_ns;
        /* How much has been taken in, and a hash of the beginning and the end of that. */
        uint64_t n_bytes_read;
        uint64_t hash;
        bool has_own_clock;
};

void jit_file_clear(struct jit_file *file);

/* These two give 1 if there are new names. -ESTALE: the file is older than the process. */
int jit_file_read_map(struct jit_file *file, int fd, int64_t born_us);
int jit_file_read_dump(struct jit_file *file, int fd, int64_t born_us);

struct jit_name {
        /* On the monotonic clock. The first name that an address ever had holds from 0. */
        uint64_t from_ns;
        const char *text;
};

/* Gives the number of names, which are oldest first and last until the next read. */
size_t jit_file_find(struct jit_file *file, uint64_t address,
                     struct jit_name ret[static JIT_MAX_NAMES]);
