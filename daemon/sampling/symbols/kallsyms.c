#include "daemon/sampling/symbols/kallsyms.h"

#include <ctype.h>

#include "daemon/priv/target.h"

enum {
        CODE_PAGE_BYTES = 4096,
        READ_BYTES = 16384,
};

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

/* Hexadecimal. There are over 100,000 lines, for which strtoull() is slow. */
static uint64_t take_address(char **text)
{
        uint64_t address = 0;

        for (; **text > ' '; ++*text)
                address = address << 4 | (uint64_t)((**text & 0xf) + 9 * (**text >> 6));
        return address;
}

/*
 * A line is "ADDRESS TYPE NAME", and then a tab and "[MODULE]" if it has one. Until the sizes are
 * known, an entry's is a hash of its module.
 */
static int add_line(struct kallsyms *kallsyms, char *line, char *end)
{
        uint64_t address = take_address(&line);

        if (address == 0 || end - line < 4 || (tolower(line[1]) != 't' && tolower(line[1]) != 'w'))
                return 0;

        char *name = line + 3, *module = memchr(name, '\t', (size_t)(end - name)) ?: end;
        uint64_t owner = 1 + hash_bytes(HASH_SEED, module, (size_t)(end - module)) % UINT16_MAX;

        *module = '\0';
        if (name[0] == '_' && strcmp(name, "_stext") == 0)
                kallsyms->text_start = address;
        else if (name[0] == '_' && strcmp(name, "_etext") == 0)
                kallsyms->text_end = address;

        struct symtab_entry entry = {
                .start = address,
                .end = address + owner,
                .rank = symtab_rank_alias(name, line[1] == 'T'),
                .is_local = line[1] == 't',
        };
        return name[0] ? symtab_add(&kallsyms->symtab, entry, name, (size_t)(module - name)) : 0;
}

static int add_lines(struct kallsyms *kallsyms, int fd)
{
        char text[READ_BYTES];
        size_t n_left = 0;
        ssize_t n_read;

        while ((n_read = TEMP_FAILURE_RETRY(read(fd, text + n_left, sizeof(text) - n_left))) > 0) {
                char *line = text, *limit = text + n_left + n_read;

                for (char *end; (end = memchr(line, '\n', (size_t)(limit - line)));
                     line = end + 1) {
                        int r = add_line(kallsyms, line, end);
                        if (r < 0)
                                return r;
                }
                n_left = (size_t)(limit - line);
                memmove(text, line, n_left);
        }
        return n_read < 0 ? -errno : 0;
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
        kallsyms_clear(kallsyms);

        int r = add_lines(kallsyms, fd);
        close(fd);
        if (r < 0) {
                kallsyms_clear(kallsyms);
                return r;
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
