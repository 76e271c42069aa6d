#include "daemon/sampling/format/texts.h"

struct entry {
        uint64_t hash;
        char *text;
};

void texts_clear(struct texts *texts)
{
        for (uint32_t i = 0; i < texts->table.n_entries; i++)
                free(TABLE_AT(&texts->table, struct entry, i)->text);
        table_clear(&texts->table);
        *texts = (struct texts){ 0 };
}

const char *texts_intern(struct texts *texts, const char *text)
{
        if (!text)
                return NULL;
        if (texts->table.key_size == 0)
                texts->table = TABLE_OF(struct entry, sizeof(uint64_t), INT32_MAX / 2);

        size_t size = strlen(text);
        /* A measured program chooses its names, and must not be able to make them collide. */
        uint64_t hash = (uintptr_t)texts_intern;

        for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
                uint64_t word = 0;

                if (size - at >= sizeof(word))
                        memcpy(&word, text + at, sizeof(word));
                else
                        memcpy(&word, text + at, size - at);
                hash = table_mix(hash, word);
        }
        for (int index; (index = table_intern(&texts->table, &hash)) >= 0; hash++) {
                struct entry *entry = TABLE_AT(&texts->table, struct entry, index);

                if (!entry->text && (entry->text = strdup(text)))
                        texts->n_bytes += size + 1;
                if (!entry->text)
                        break;
                if (strcmp(entry->text, text) == 0)
                        return entry->text;
        }
        texts->failed = true;
        return "";
}
