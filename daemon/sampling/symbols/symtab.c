#include "daemon/sampling/symbols/symtab.h"

void symtab_clear(struct symtab *symtab)
{
        free(symtab->entries);
        buffer_clear(&symtab->text);
        *symtab = (struct symtab){ 0 };
}

int symtab_add(struct symtab *symtab, struct symtab_entry entry, const char *name, size_t name_size)
{
        size_t position = symtab->text.size;

        if (entry.end <= entry.start)
                return 0;

        buffer_add(&symtab->text, name, name_size);
        buffer_add(&symtab->text, "", 1);
        if (symtab->text.failed || position > UINT32_MAX ||
            !ARRAY_APPEND(symtab->entries, symtab->n_entries))
                return -ENOMEM;

        entry.name = (uint32_t)position;
        symtab->entries[symtab->n_entries - 1] = entry;
        return 0;
}

static int compare_entries(const void *a, const void *b)
{
        const struct symtab_entry *x = a, *y = b;

        if (x->start == y->start)
                return x->is_open - y->is_open;
        return x->start < y->start ? -1 : 1;
}

static bool is_sorted(const struct symtab *symtab)
{
        for (size_t i = 1; i < symtab->n_entries; i++)
                if (compare_entries(&symtab->entries[i - 1], &symtab->entries[i]) > 0)
                        return false;
        return true;
}

void symtab_sort(struct symtab *symtab)
{
        struct symtab_entry *entries = symtab->entries;
        uint64_t reach = 0, sized_reach = 0;

        if (!is_sorted(symtab))
                qsort(entries, symtab->n_entries, sizeof(*entries), compare_entries);

        for (size_t i = 0, next = 0; i < symtab->n_entries; i++) {
                struct symtab_entry *entry = &entries[i];

                while (next < symtab->n_entries && entries[next].start <= entry->start)
                        next++;
                if (!entry->is_open)
                        sized_reach = MAX(sized_reach, entry->end);
                if (entry->is_open && next < symtab->n_entries)
                        entry->end = MIN(entry->end, entries[next].start);
                if (entry->is_open && sized_reach > entry->start)
                        entry->end = MIN(entry->end, sized_reach);
                reach = entry->reach = MAX(reach, entry->end);
        }
}

static bool outranks(const struct symtab_entry *a, const struct symtab_entry *b)
{
        return a->rank != b->rank ? a->rank > b->rank : a->name > b->name;
}

size_t symtab_count_up_to(const struct symtab *symtab, uint64_t offset)
{
        size_t low = 0, high = symtab->n_entries;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (symtab->entries[middle].start <= offset)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

/* low is what symtab_count_up_to() gives. */
static bool find_below(const struct symtab *symtab, size_t low, uint64_t offset, struct symbol *ret)
{
        const struct symtab_entry *entries = symtab->entries, *best = NULL;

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
        ret->entry = best && best->is_local ? best->start : 0;
        return best;
}

bool symtab_find(const struct symtab *symtab, uint64_t offset, struct symbol *ret)
{
        return find_below(symtab, symtab_count_up_to(symtab, offset), offset, ret);
}

bool symtab_next(const struct symtab *symtab, size_t *position, struct symbol *symbol)
{
        for (uint64_t offset = symbol->end;; offset = symtab->entries[*position].start) {
                while (*position < symtab->n_entries && symtab->entries[*position].start <= offset)
                        ++*position;
                if (find_below(symtab, *position, offset, symbol))
                        return true;
                if (*position == symtab->n_entries)
                        return false;
        }
}

uint32_t symtab_rank_alias(const char *name, bool is_global)
{
        uint32_t n_underscores = (uint32_t)MIN(strspn(name, "_"), 3);

        return (uint32_t)is_global << 7 | (3 - n_underscores) << 5 |
               (31 - (uint32_t)strnlen(name, 31));
}
