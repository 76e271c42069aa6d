#include "daemon/base/table.h"

enum {
        MIN_SLOTS = 64
};

void table_clear(struct table *table)
{
        free(steal(table->entries));
        free(steal(table->slots));
        table->n_entries = table->n_slots = 0;
}

void table_empty(struct table *table)
{
        if (table->n_entries > 0)
                memset(table->slots, 0, table->n_slots * sizeof(*table->slots));
        table->n_entries = 0;
}

static void *table_entry(const struct table *table, uint32_t index)
{
        return (char *)table->entries + index * table->entry_size;
}

static uint64_t key_word(const void *key, size_t at)
{
        uint64_t word;

        memcpy(&word, (const char *)key + at, sizeof(word));
        return word;
}

static bool keys_equal(const void *a, const void *b, size_t size)
{
        for (size_t at = 0; at < size; at += sizeof(uint64_t))
                if (key_word(a, at) != key_word(b, at))
                        return false;
        return true;
}

static uint64_t table_hash(const struct table *table, const void *key)
{
        uint64_t hash = table->seed;

        for (size_t at = 0; at < table->key_size; at += sizeof(uint64_t))
                hash = table_mix(hash, key_word(key, at));
        return hash;
}

/* What a slot's spare bits hold, so that a search seldom waits for another key's entry. */
static uint32_t table_tag(const struct table *table, uint64_t hash)
{
        return (uint32_t)(hash >> 32) & -table->n_slots;
}

/* For a key that the table does not have. */
static void table_link(struct table *table, const void *key, uint32_t index)
{
        uint64_t hash = table_hash(table, key);
        uint32_t mask = table->n_slots - 1, at = hash & mask;

        while (table->slots[at] != 0)
                at = (at + 1) & mask;
        table->slots[at] = table_tag(table, hash) | (index + 1);
}

static int table_grow(struct table *table)
{
        uint32_t n_slots = MAX(table->n_slots * 2, MIN_SLOTS);

        void *entries = reallocarray(table->entries, n_slots / 2, table->entry_size);
        if (!entries)
                return -ENOMEM;
        table->entries = entries;

        uint32_t *slots = calloc(n_slots, sizeof(*slots));
        if (!slots)
                return -ENOMEM;
        free(table->slots);
        table->slots = slots;
        table->n_slots = n_slots;

        /* A measured program chooses its addresses, and must not be able to make them collide. */
        table->seed = monotonic_ns() ^ (uintptr_t)slots << 16;
        for (uint32_t i = 0; i < table->n_entries; i++)
                table_link(table, table_entry(table, i), i);
        return 0;
}

int table_find(const struct table *table, const void *key)
{
        uint64_t hash = table_hash(table, key);
        uint32_t mask = table->n_slots - 1, tag = table_tag(table, hash);

        for (uint32_t at = hash & mask; table->slots && table->slots[at] != 0;
             at = (at + 1) & mask) {
                uint32_t index = (table->slots[at] & mask) - 1;

                if ((table->slots[at] & ~mask) == tag &&
                    keys_equal(table_entry(table, index), key, table->key_size))
                        return (int)index;
        }
        return -ENOENT;
}

int table_intern(struct table *table, const void *key)
{
        int index = table_find(table, key);
        if (index >= 0)
                return index;

        if (table->n_entries >= table->max_entries)
                return -ENOSPC;
        if (table->n_entries == table->n_slots / 2 && table_grow(table) < 0)
                return -ENOMEM;

        char *entry = table_entry(table, table->n_entries);
        memcpy(entry, key, table->key_size);
        memset(entry + table->key_size, 0, table->entry_size - table->key_size);
        table_link(table, key, table->n_entries);
        return (int)table->n_entries++;
}
