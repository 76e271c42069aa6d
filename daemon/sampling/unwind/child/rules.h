/*
 * The rules of all files, each decoded once and then kept by object and offset. A file is needed
 * only for a rule that is not kept, so files can be closed at any time.
 */
#pragma once

#include "daemon/base/table.h"
#include "daemon/sampling/unwind/child/tables.h"

enum {
        RULES_MAX_FILES = 256,
        /* At any of these limits, it starts afresh. */
        RULES_MAX_KEPT = 1 << 17,
        RULES_MAX_DISTINCT = 1 << 14,
};

struct rules {
        struct table kept;
        /* Most places share theirs with many others. */
        struct table distinct;
        struct table files;
};

void rules_init(struct rules *rules);
void rules_clear(struct rules *rules);

/* Takes the tables, which are NULL for a file that cannot be had. */
int rules_add_file(struct rules *rules, uint64_t object, struct tables *tables);
void rules_close_files(struct rules *rules);
/* Lets go of the files' pages, and of the files if libdw keeps too much of them. */
void rules_shrink(struct rules *rules);

/* A place in an object. It has no padding. */
struct code_key {
        uint64_t object;
        uint64_t offset : 63;
        uint64_t is_return : 1;
};

/* These fail with -ENOENT until the object's file is added. */

/* The rule is valid until the next call. */
int rules_find(struct rules *rules, struct code_key key, const struct rule **ret);
/* Gives an enum return_site. */
int rules_return_site(struct rules *rules, struct code_key key);
/* For the caller to free. It may be NULL. */
int rules_frame(struct rules *rules, struct code_key key, Dwarf_Frame **ret);
