#include "daemon/sampling/symbols/kallsyms.h"

#include <stdio.h>

#include "daemon/priv/target.h"

enum {
        CODE_PAGE_BYTES = 4096
};

DEFINE_CLEANUP(FILE, fclose)

static void kallsyms_clear(struct kallsyms *kallsyms)
{
        symtab_clear(&kallsyms->symtab);
        kallsyms->text_start = kallsyms->text_end = kallsyms->read_ns = 0;
}

void kallsyms_forget(struct kallsyms *kallsyms)
{
        pthread_mutex_lock(&kallsyms->lock);
        kallsyms_clear(kallsyms);
        pthread_mutex_unlock(&kallsyms->lock);
}

/*
 * A line is "ADDRESS TYPE NAME", and then a tab and "[MODULE]" if it has one. Until the sizes are
 * known, an entry's is a hash of its module.
 */
static int add_line(struct kallsyms *kallsyms, char *line)
{
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);

        if (address == 0 || strnlen(rest, 4) < 4 || !strchr("tTwW", rest[1]))
                return 0;

        char *name = rest + 3, *module = name + strcspn(name, "\t\n");
        uint64_t owner = 1 + hash_bytes(HASH_SEED, module, strlen(module)) % UINT16_MAX;

        *module = '\0';
        if (strcmp(name, "_stext") == 0)
                kallsyms->text_start = address;
        else if (strcmp(name, "_etext") == 0)
                kallsyms->text_end = address;

        struct symtab_entry entry = {
                .start = address,
                .end = address + owner,
                .rank = symtab_rank_alias(name, rest[1] == 'T'),
                .is_local = rest[1] == 't',
        };
        return name[0] ? symtab_add(&kallsyms->symtab, entry, name, strlen(name)) : 0;
}

/*
 * The file gives no sizes. In the kernel proper a function reaches to the next. Elsewhere, code
 * without any symbol may lie between, so it does that only within a module, and not far.
 */
static void settle_sizes(struct kallsyms *kallsyms)
{
        const uint64_t far = 16 * CODE_PAGE_BYTES;
        struct symtab *symtab = &kallsyms->symtab;

        for (size_t i = 0, next = 0; i < symtab->n_entries; i++) {
                struct symtab_entry *entry = &symtab->entries[i];
                uint64_t page_end = (entry->start | (CODE_PAGE_BYTES - 1)) + 1;

                while (next < symtab->n_entries && symtab->entries[next].start <= entry->start)
                        next++;
                if (next == symtab->n_entries) {
                        entry->end = page_end;
                        continue;
                }

                const struct symtab_entry *after = &symtab->entries[next];
                bool is_proper =
                        entry->start >= kallsyms->text_start && entry->start < kallsyms->text_end;
                bool adjoins = after->end - after->start == entry->end - entry->start &&
                               after->start - entry->start <= far;
                entry->end = is_proper || adjoins ? after->start : MIN(after->start, page_end);
        }
}

int kallsyms_read(struct kallsyms *kallsyms, int fd)
{
        CLEANUP(free) char *line = NULL;
        size_t capacity = 0;
        int r = 0;

        kallsyms_clear(kallsyms);

        CLEANUP(fclose) FILE *file = fdopen(fd, "r");
        if (!file) {
                close(fd);
                return -ENOMEM;
        }
        while (r == 0 && getline(&line, &capacity, file) > 0)
                r = add_line(kallsyms, line);
        if (r < 0 || ferror(file)) {
                kallsyms_clear(kallsyms);
                return r ?: -EIO;
        }

        symtab_sort(&kallsyms->symtab);
        settle_sizes(kallsyms);
        symtab_sort(&kallsyms->symtab);
        return 0;
}

void kallsyms_acquire(struct kallsyms *kallsyms, struct priv *priv, uint64_t since_ns)
{
        pthread_mutex_lock(&kallsyms->lock);
        if (kallsyms->read_ns > since_ns)
                return;

        uint64_t now_ns = monotonic_ns();
        int fd = kallsyms_open(priv);

        if (fd < 0)
                kallsyms_clear(kallsyms);
        else if (kallsyms_read(kallsyms, fd) == 0)
                kallsyms->read_ns = now_ns;
}

void kallsyms_release(struct kallsyms *kallsyms)
{
        pthread_mutex_unlock(&kallsyms->lock);
}
