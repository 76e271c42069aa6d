#include "daemon/sampling/unwind/child/rules.h"

#include <malloc.h>

enum {
        MAX_HEAP_BYTES = 12 << 20
};

struct kept_rule {
        struct code_key key;
        /* Among the distinct ones. */
        uint32_t number;
        /* 0 until it is first needed. */
        uint8_t return_site;
};

struct open_file {
        uint64_t object;
        struct tables *tables;
        bool was_read;
};

void rules_init(struct rules *rules)
{
        *rules = (struct rules){
                .kept = TABLE_OF(struct kept_rule, sizeof(struct code_key), RULES_MAX_KEPT),
                .distinct = TABLE_OF(struct rule, sizeof(struct rule), RULES_MAX_DISTINCT),
                .files = TABLE_OF(struct open_file, sizeof(uint64_t), RULES_MAX_FILES),
        };
}

void rules_close_files(struct rules *rules)
{
        for (uint32_t i = 0; i < rules->files.n_entries; i++)
                tables_free(TABLE_AT(&rules->files, struct open_file, i)->tables);
        table_clear(&rules->files);
        malloc_trim(0);
}

void rules_shrink(struct rules *rules)
{
        struct mallinfo2 heap = mallinfo2();

        if (heap.uordblks + heap.hblkhd > MAX_HEAP_BYTES)
                rules_close_files(rules);
        for (uint32_t i = 0; i < rules->files.n_entries; i++) {
                struct open_file *file = TABLE_AT(&rules->files, struct open_file, i);

                if (file->tables && file->was_read)
                        tables_drop_pages(file->tables);
                file->was_read = false;
        }
}

void rules_clear(struct rules *rules)
{
        rules_close_files(rules);
        table_clear(&rules->kept);
        table_clear(&rules->distinct);
}

int rules_add_file(struct rules *rules, uint64_t object, struct tables *tables)
{
        if (rules->files.n_entries == RULES_MAX_FILES)
                rules_close_files(rules);

        int index = table_intern(&rules->files, &object);
        if (index < 0) {
                tables_free(tables);
                return index;
        }

        struct open_file *file = TABLE_AT(&rules->files, struct open_file, index);
        tables_free(file->tables);
        file->tables = tables;
        file->was_read = true;
        return 0;
}

static const struct open_file *find_file(struct rules *rules, uint64_t object)
{
        int index = table_find(&rules->files, &object);
        if (index < 0)
                return NULL;

        struct open_file *file = TABLE_AT(&rules->files, struct open_file, index);
        file->was_read = true;
        return file;
}

/* A file that cannot be had now may be there after the next rules_close_files(). */
static int keep_rule(struct rules *rules, struct code_key key)
{
        const struct open_file *file = find_file(rules, key.object);
        if (!file || !file->tables)
                return file ? -ENOEXEC : -ENOENT;

        if (rules->kept.n_entries == RULES_MAX_KEPT ||
            rules->distinct.n_entries == RULES_MAX_DISTINCT) {
                table_empty(&rules->kept);
                table_empty(&rules->distinct);
        }

        struct rule rule = tables_rule(file->tables, key.offset, key.is_return);
        int number = table_intern(&rules->distinct, &rule);
        int index = number < 0 ? number : table_intern(&rules->kept, &key);
        if (index >= 0)
                TABLE_AT(&rules->kept, struct kept_rule, index)->number = (uint32_t)number;
        return index;
}

static int find_kept(struct rules *rules, struct code_key key, struct kept_rule **ret)
{
        int index = table_find(&rules->kept, &key);

        if (index < 0 && (index = keep_rule(rules, key)) < 0)
                return index;
        *ret = TABLE_AT(&rules->kept, struct kept_rule, index);
        return 0;
}

int rules_find(struct rules *rules, struct code_key key, const struct rule **ret)
{
        static const struct rule unusable = { RULE_UNUSABLE };
        struct kept_rule *kept;

        int r = find_kept(rules, key, &kept);
        *ret = r == 0 ? TABLE_AT(&rules->distinct, struct rule, kept->number) : &unusable;
        return r == -ENOENT ? r : 0;
}

int rules_return_site(struct rules *rules, struct code_key key)
{
        struct kept_rule *kept;

        int r = find_kept(rules, key, &kept);
        if (r < 0)
                return r == -ENOENT ? r : SITE_NO_CALL;
        if (kept->return_site > 0)
                return kept->return_site;

        const struct open_file *file = find_file(rules, key.object);
        if (!file || !file->tables)
                return file ? SITE_NO_CALL : -ENOENT;
        return kept->return_site = tables_return_site(file->tables, key.offset);
}

int rules_frame(struct rules *rules, struct code_key key, Dwarf_Frame **ret)
{
        const struct open_file *file = find_file(rules, key.object);

        *ret = file && file->tables ? tables_frame(file->tables, key.offset - key.is_return) : NULL;
        return file ? 0 : -ENOENT;
}
