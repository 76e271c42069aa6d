#include "daemon/sampling/symbols/symtab.h"

void symtab_clear(struct symtab *symtab)
{
        free(symtab->entries);
        buffer_clear(&symtab->text);
        *symtab = (struct symtab){ 0 };
}

int symtab_add(struct symtab *symtab, uint64_t start, uint64_t size, uint32_t rank,
               const char *name, size_t name_size)
{
        size_t position = symtab->text.size;

        if (start + size <= start || name_size == 0)
                return 0;

        buffer_add(&symtab->text, name, name_size);
        buffer_add(&symtab->text, "", 1);
        if (symtab->text.failed || position > UINT32_MAX)
                return -ENOMEM;

        struct symtab_entry *entry = ARRAY_APPEND(symtab->entries, symtab->n_entries);
        if (!entry)
                return -ENOMEM;
        *entry = (struct symtab_entry){
                .start = start, .end = start + size, .name = (uint32_t)position, .rank = rank
        };
        return 0;
}

static int compare_entries(const void *a, const void *b)
{
        const struct symtab_entry *x = a, *y = b;

        return (x->start > y->start) - (x->start < y->start);
}

void symtab_sort(struct symtab *symtab)
{
        uint64_t reach = 0;

        if (symtab->entries)
                qsort(symtab->entries, symtab->n_entries, sizeof(*symtab->entries),
                      compare_entries);
        for (size_t i = 0; i < symtab->n_entries; i++)
                reach = symtab->entries[i].reach = MAX(reach, symtab->entries[i].end);
}

static bool outranks(const struct symtab_entry *a, const struct symtab_entry *b)
{
        return a->rank != b->rank ? a->rank > b->rank : a->name > b->name;
}

bool symtab_find(const struct symtab *symtab, uint64_t offset, struct symbol *ret)
{
        const struct symtab_entry *entries = symtab->entries, *best = NULL;
        size_t low = 0, high = symtab->n_entries;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (entries[middle].start <= offset)
                        low = middle + 1;
                else
                        high = middle;
        }
        if (low == 0)
                return false;

        /* The range stops at the nearest start or end of any entry, on either side. */
        ret->start = entries[low - 1].start;
        ret->end = low < symtab->n_entries ? entries[low].start : UINT64_MAX;
        for (; low > 0 && entries[low - 1].reach > offset; low--) {
                const struct symtab_entry *entry = &entries[low - 1];

                if (entry->end <= offset) {
                        ret->start = MAX(ret->start, entry->end);
                        continue;
                }
                ret->end = MIN(ret->end, entry->end);
                if (!best || outranks(entry, best))
                        best = entry;
        }
        if (low > 0)
                ret->start = MAX(ret->start, entries[low - 1].reach);

        ret->name = best ? symtab->text.data + best->name : NULL;
        return best;
}

uint32_t symtab_rank_alias(const char *name, bool is_global)
{
        uint32_t n_underscores = (uint32_t)MIN(strspn(name, "_"), 3);

        return (3 - n_underscores) << 6 | (uint32_t)is_global << 5 |
               (31 - (uint32_t)strnlen(name, 31));
}
