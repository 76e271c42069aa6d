/* Numbers distinct keys from 0, in the order in which they are first seen. */
#pragma once

#include "proto/util.h"

/* Each entry starts with its key, which is whole 64-bit words without padding. */
struct table {
        size_t key_size;
        size_t entry_size;
        uint32_t max_entries;

        void *entries;
        uint32_t n_entries;
        /* Twice as many as entries fit. Each has an entry's number plus one, below part of its
         * hash. */
        uint32_t *slots;
        uint32_t n_slots;
        uint64_t seed;
};

#define TABLE_OF(type, key_bytes, limit)                                                           \
        ((struct table){                                                                           \
                .key_size = (key_bytes), .entry_size = sizeof(type), .max_entries = (limit) })
#define TABLE_AT(table, type, index) (&((type *)(table)->entries)[index])

/* Empties it, and frees its memory. */
void table_clear(struct table *table);
static inline void table_clear_cleanup(struct table *table)
{
        table_clear(table);
}
/* Keeps its memory, for as many entries again. */
void table_empty(struct table *table);

/*
 * The key's number. A new entry is zero beyond its key, and may move the others. -ENOSPC if the
 * table is full, or -ENOMEM.
 */
int table_intern(struct table *table, const void *key);
/* The key's number, or -ENOENT. */
int table_find(const struct table *table, const void *key);

/* One step of a hash. */
static inline uint64_t table_mix(uint64_t hash, uint64_t word)
{
        unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;

        return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline size_t table_memory_bytes(const struct table *table)
{
        return table->n_entries * table->entry_size + table->n_slots * sizeof(*table->slots);
}
