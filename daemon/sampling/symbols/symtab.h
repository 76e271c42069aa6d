/* Named ranges, which may overlap. */
#pragma once

#include "proto/buffer.h"

struct symtab_entry {
        uint64_t start;
        uint64_t end;
        /* The highest end of this entry and all before it. */
        uint64_t reach;
        /* A position in the text. */
        uint32_t name;
        /* Where entries overlap, the highest wins, and of equals the one added last. */
        uint32_t rank : 30;
        /* Its size is not known, so sorting ends it where another entry starts or ends. */
        uint32_t is_open : 1;
        /* Another function may have the same name. */
        uint32_t is_local : 1;
};

/* Starts zeroed. */
struct symtab {
        struct symtab_entry *entries;
        size_t n_entries;
        struct buffer text;
};

void symtab_clear(struct symtab *symtab);

/* Copies the name, which may be empty. An empty range is ignored. */
int symtab_add(struct symtab *symtab, struct symtab_entry entry, const char *name,
               size_t name_size);
/* After adding, and before finding. */
void symtab_sort(struct symtab *symtab);

/* How many of the entries start at or below the offset. */
size_t symtab_count_up_to(const struct symtab *symtab, uint64_t offset);

struct symbol {
        uint64_t start;
        uint64_t end;
        const char *name;
        /* Where the function starts, if its name alone does not tell which it is. Else 0. */
        uint64_t entry;
};

/* Gives the name at an offset, with a range around it throughout which the answer is the same. */
bool symtab_find(const struct symtab *symtab, uint64_t offset, struct symbol *ret);
/* Goes through all those ranges in order. The position and the symbol start zeroed. */
bool symtab_next(const struct symtab *symtab, size_t *position, struct symbol *symbol);

/* Of a function's aliases, prefers a global one, then what a programmer writes. At most 255. */
uint32_t symtab_rank_alias(const char *name, bool is_global);
