#include "daemon/sampling/unwind/child/rules.h"

struct kept_rule {
        struct code_key key;
        struct rule rule;
        /* 0 until it is first needed. */
        uint8_t return_site;
};

struct open_file {
        uint64_t object;
        struct tables *tables;
};

void rules_init(struct rules *rules)
{
        rules->kept = TABLE_OF(struct kept_rule, sizeof(struct code_key), RULES_MAX_KEPT);
        rules->files = TABLE_OF(struct open_file, sizeof(uint64_t), RULES_MAX_FILES);
}

void rules_close_files(struct rules *rules)
{
        for (uint32_t i = 0; i < rules->files.n_entries; i++)
                tables_free(TABLE_AT(&rules->files, struct open_file, i)->tables);
        table_clear(&rules->files);
}

void rules_clear(struct rules *rules)
{
        rules_close_files(rules);
        table_clear(&rules->kept);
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
        return 0;
}

static const struct open_file *find_file(const struct rules *rules, uint64_t object)
{
        int index = table_find(&rules->files, &object);

        return index < 0 ? NULL : TABLE_AT(&rules->files, struct open_file, index);
}

/* A file that cannot be had now may be there after the next rules_close_files(). */
static int find_kept(struct rules *rules, struct code_key key, struct kept_rule **ret)
{
        int index = table_find(&rules->kept, &key);

        if (index < 0) {
                const struct open_file *file = find_file(rules, key.object);
                if (!file || !file->tables)
                        return file ? -ENOEXEC : -ENOENT;
                if (rules->kept.n_entries == RULES_MAX_KEPT)
                        table_empty(&rules->kept);

                index = table_intern(&rules->kept, &key);
                if (index < 0)
                        return index;
                TABLE_AT(&rules->kept, struct kept_rule, index)->rule =
                        tables_rule(file->tables, key.offset, key.is_return);
        }
        *ret = TABLE_AT(&rules->kept, struct kept_rule, index);
        return 0;
}

int rules_find(struct rules *rules, struct code_key key, const struct rule **ret)
{
        static const struct rule unusable = { RULE_UNUSABLE };
        struct kept_rule *kept;

        int r = find_kept(rules, key, &kept);
        *ret = r == 0 ? &kept->rule : &unusable;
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
