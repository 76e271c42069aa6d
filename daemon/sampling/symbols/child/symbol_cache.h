/*
 * The symbols of the files that have been read, in a few bytes each beside their names. A recording
 * may see any number of programs, so those that have not been asked about lately give way.
 */
#pragma once

#include "daemon/sampling/symbols/protocol.h"
#include "daemon/sampling/symbols/symtab.h"

enum {
        /* Beyond this, it drops the files that have been idle for SYMBOL_CACHE_IDLE_NS. */
        SYMBOL_CACHE_BYTES = 12 << 20,
        /* Beyond this, any. Between the two, it would only have to read them again. */
        SYMBOL_CACHE_MAX_BYTES = 256 << 20,
};

#define SYMBOL_CACHE_IDLE_NS (30 * NS_PER_S)

/* Starts zeroed. */
struct symbol_cache {
        struct cached_symbols *objects[SYMBOLS_MAX_OBJECTS];
        size_t n_bytes;
};

void symbol_cache_clear(struct symbol_cache *cache);

/* Replaces what it had of that object, and may drop others. The table must be sorted. */
int symbol_cache_put(struct symbol_cache *cache, uint32_t object, const struct symtab *symtab,
                     uint64_t now_ns);
/* NULL if it was never put, or has been dropped. It lasts until the next call. */
const struct cached_symbols *symbol_cache_get(struct symbol_cache *cache, uint32_t object,
                                              uint64_t now_ns);

/* Answers as symtab_find() did. */
bool cached_symbols_find(const struct cached_symbols *symbols, uint64_t offset, struct symbol *ret);
