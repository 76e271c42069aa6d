#include "daemon/sampling/profile/lacking.h"

enum {
        MAX_OBJECTS = 4096
};

struct recent_object {
        uint64_t id;
        struct weight unnamed;
        struct weight unlined;
};

void lacking_clear(struct lacking *lacking)
{
        texts_clear(&lacking->texts);
        table_clear(&lacking->recent);
        table_clear(&lacking->objects);
        *lacking = (struct lacking){ 0 };
}

void lacking_add(struct lacking *lacking, uint64_t object, bool lacks_name, bool lacks_line,
                 struct weight weight)
{
        if (object < N_FIXED_OBJECTS || !(lacks_name || lacks_line))
                return;
        if (lacking->recent.key_size == 0) {
                lacking->recent = TABLE_OF(struct recent_object, sizeof(object), NAMES_MAX_OBJECTS);
                lacking->objects = TABLE_OF(struct lacking_object,
                                            offsetof(struct lacking_object, unnamed), MAX_OBJECTS);
        }

        int index = table_intern(&lacking->recent, &object);
        if (index >= 0 && lacks_name)
                weight_add(&TABLE_AT(&lacking->recent, struct recent_object, index)->unnamed,
                           weight);
        if (index >= 0 && lacks_line)
                weight_add(&TABLE_AT(&lacking->recent, struct recent_object, index)->unlined,
                           weight);
}

void lacking_flush(struct lacking *lacking, const struct names *names)
{
        for (uint32_t i = 0; i < lacking->recent.n_entries; i++) {
                const struct recent_object *recent =
                        TABLE_AT(&lacking->recent, struct recent_object, i);
                struct frame frame = names_describe(names, recent->id, 0, 0, 0);

                if (frame.object[0] != '/' || lacking->texts.n_bytes > PROFILE_PAGE_MAX_BYTES)
                        continue;

                struct lacking_object key = { texts_intern(&lacking->texts, frame.object),
                                              texts_intern(&lacking->texts, frame.build_id) };
                int index = table_intern(&lacking->objects, &key);
                if (index < 0)
                        continue;

                struct lacking_object *object =
                        TABLE_AT(&lacking->objects, struct lacking_object, index);
                weight_add(&object->unnamed, recent->unnamed);
                weight_add(&object->unlined, recent->unlined);
                object->has_lines_cut |= names_have_lines_cut(names, recent->id);
        }
        table_empty(&lacking->recent);
}

static uint64_t rank_of(const struct lacking_object *object)
{
        return MAX(object->unnamed.samples, object->unlined.samples);
}

int lacking_read(const struct lacking *lacking, struct profile_rows *page)
{
        struct lacking_object *best = page->lacking;

        page->n_all_lacking = lacking->objects.n_entries;
        for (uint32_t i = 0; i < lacking->objects.n_entries; i++) {
                struct lacking_object object =
                        *TABLE_AT(&lacking->objects, struct lacking_object, i);
                size_t at = page->n_lacking;

                while (at > 0 && rank_of(&best[at - 1]) < rank_of(&object))
                        at--;
                if (at == PROFILE_MAX_LACKING)
                        continue;
                page->n_lacking = MIN(page->n_lacking + 1, PROFILE_MAX_LACKING);
                memmove(best + at + 1, best + at, (page->n_lacking - 1 - at) * sizeof(*best));
                best[at] = object;
        }
        for (size_t i = 0; i < page->n_lacking; i++) {
                best[i].path = texts_intern(&page->texts, best[i].path);
                best[i].build_id = texts_intern(&page->texts, best[i].build_id);
        }
        return page->texts.failed || lacking->texts.failed ? -ENOMEM : 0;
}
