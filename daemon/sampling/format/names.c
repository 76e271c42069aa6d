#include "daemon/sampling/format/names.h"

#include <stdatomic.h>

/* The values are stored. */
enum entry_kind {
        ENTRY_OBJECT,
        ENTRY_BUILD_ID,
        ENTRY_SYMBOL
};

/* Texts are positions in names.text, where 0 is the empty one. */
struct named_object {
        uint32_t path;
        uint32_t build_id;
        /* The one that stands for all with this path, and for all with this build id as well. */
        uint16_t by_path;
        uint16_t by_build;
};

struct named_symbol {
        uint64_t start;
        uint64_t size;
        uint32_t object;
        uint32_t name;
};

struct names {
        atomic_uint n_refs;
        struct buffer text;
        struct named_object *objects;
        size_t n_objects;
        /* Once finished, by object and start, and equal names are the same text. */
        struct named_symbol *symbols;
        size_t n_symbols;
};

static void log_head(struct buffer *log, enum entry_kind kind, uint32_t object)
{
        buffer_add_varint(log, kind);
        buffer_add_varint(log, object);
}

void names_log_object(struct buffer *log, uint32_t object, const char *path)
{
        log_head(log, ENTRY_OBJECT, object);
        buffer_add(log, path, strlen(path) + 1);
}

void names_log_build_id(struct buffer *log, uint32_t object, const uint8_t *build_id, size_t size)
{
        log_head(log, ENTRY_BUILD_ID, object);
        for (size_t i = 0; i < size; i++)
                buffer_add_format(log, "%02x", build_id[i]);
        buffer_add(log, "", 1);
}

void names_log_symbol(struct buffer *log, uint32_t object, uint64_t start, uint64_t size,
                      const char *name)
{
        log_head(log, ENTRY_SYMBOL, object);
        buffer_add(log, name, strlen(name) + 1);
        buffer_add_varint(log, start);
        buffer_add_varint(log, size);
}

int names_log_pack(struct buffer *log, struct buffer *out, ZSTD_CCtx *compressor)
{
        int r = log->size > 0 || log->failed ? columns_pack(out, compressor, log, 1) : 0;

        buffer_clear(log);
        return r;
}

static uint32_t add_text(struct names *names, const char *text)
{
        uint32_t position = (uint32_t)names->text.size;

        buffer_add(&names->text, text, strlen(text) + 1);
        return position;
}

static const char *text_at(const struct names *names, uint32_t position)
{
        return names->text.data + position;
}

/* Objects that no sample touched leave holes, which read as unknown. */
static struct named_object *reach_object(struct names *names, size_t object)
{
        while (names->n_objects <= object) {
                if (!ARRAY_APPEND(names->objects, names->n_objects))
                        return NULL;
                names->objects[names->n_objects - 1].path = names->objects[OBJECT_UNKNOWN].path;
        }
        return &names->objects[object];
}

struct names *names_new(void)
{
        CLEANUP(names_unref) struct names *names = calloc(1, sizeof(*names));
        if (!names)
                return NULL;

        names->n_refs = 1;
        if (!reach_object(names, N_FIXED_OBJECTS - 1))
                return NULL;
        add_text(names, "");
        names->objects[OBJECT_UNKNOWN].path = add_text(names, "[unknown]");
        names->objects[OBJECT_KERNEL].path = add_text(names, "[kernel]");
        names->objects[OBJECT_WITHHELD].path = names->objects[OBJECT_KERNEL].path;
        return names->text.failed ? NULL : steal(names);
}

struct names *names_ref(struct names *names)
{
        names->n_refs++;
        return names;
}

void names_unref(struct names *names)
{
        if (!names || --names->n_refs > 0)
                return;

        buffer_clear(&names->text);
        free(names->objects);
        free(names->symbols);
        free(names);
}

static int decode_entry(struct names *names, struct cursor *log)
{
        uint64_t kind = cursor_varint(log);
        uint64_t id = cursor_varint(log);
        const char *text = cursor_take(log, strnlen((const char *)log->data, log->size) + 1);

        if (!text || kind > ENTRY_SYMBOL || id >= NAMES_MAX_OBJECTS ||
            names->n_symbols > NAMES_MAX_SYMBOLS || names->text.size > 4 * NAMES_MAX_BYTES)
                return -EBADMSG;

        struct named_object *object = reach_object(names, id);
        uint32_t position = add_text(names, text);
        if (!object || names->text.failed)
                return -ENOMEM;

        if (kind != ENTRY_SYMBOL) {
                *(kind == ENTRY_OBJECT ? &object->path : &object->build_id) = position;
                return 0;
        }

        struct named_symbol *symbol = ARRAY_APPEND(names->symbols, names->n_symbols);
        if (!symbol)
                return -ENOMEM;
        symbol->object = (uint32_t)id;
        symbol->name = position;
        symbol->start = cursor_varint(log);
        symbol->size = cursor_varint(log);
        return log->failed ? -EBADMSG : 0;
}

int names_unpack(struct names *names, struct cursor packed)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct cursor log;

        int r = columns_unpack(&log, 1, &plain, packed);
        while (r == 0 && log.size > 0)
                r = decode_entry(names, &log);
        return r;
}

static int compare_texts(const struct names *names, uint32_t a, uint32_t b)
{
        return strcmp(text_at(names, a), text_at(names, b));
}

static int compare_objects(const void *a, const void *b, void *context)
{
        const struct names *names = context;
        const struct named_object *x = &names->objects[*(const uint16_t *)a];
        const struct named_object *y = &names->objects[*(const uint16_t *)b];

        return compare_texts(names, x->path, y->path)
                       ?: compare_texts(names, x->build_id, y->build_id)
                                  ?: (x > y) - (x < y);
}

static int merge_objects(struct names *names)
{
        CLEANUP(free) uint16_t *order = calloc(names->n_objects, sizeof(*order));
        if (!order)
                return -ENOMEM;

        for (size_t i = 0; i < names->n_objects; i++)
                order[i] = (uint16_t)i;
        qsort_r(order, names->n_objects, sizeof(*order), compare_objects, names);

        for (size_t i = 0; i < names->n_objects; i++) {
                struct named_object *object = &names->objects[order[i]];
                const struct named_object *before = i > 0 ? &names->objects[order[i - 1]] : NULL;

                object->by_path = object->by_build = order[i];
                if (!before || compare_texts(names, before->path, object->path) != 0)
                        continue;
                object->by_path = before->by_path;
                if (compare_texts(names, before->build_id, object->build_id) == 0)
                        object->by_build = before->by_build;
        }
        return 0;
}

static int compare_symbol_names(const void *a, const void *b, void *names)
{
        const struct named_symbol *x = a, *y = b;

        return compare_texts(names, x->name, y->name);
}

static int compare_symbol_places(const void *a, const void *b)
{
        const struct named_symbol *x = a, *y = b;

        if (x->object != y->object)
                return x->object < y->object ? -1 : 1;
        return (x->start > y->start) - (x->start < y->start);
}

int names_finish(struct names *names)
{
        struct named_symbol *symbols = names->symbols;

        if (symbols) {
                qsort_r(symbols, names->n_symbols, sizeof(*symbols), compare_symbol_names, names);
                for (size_t i = 1; i < names->n_symbols; i++)
                        if (compare_symbol_names(&symbols[i - 1], &symbols[i], names) == 0)
                                symbols[i].name = symbols[i - 1].name;
                qsort(symbols, names->n_symbols, sizeof(*symbols), compare_symbol_places);
        }
        return merge_objects(names);
}

size_t names_memory_bytes(const struct names *names)
{
        return names->text.size + names->n_symbols * sizeof(*names->symbols) +
               names->n_objects * sizeof(*names->objects);
}

static uint32_t find_function(const struct names *names, uint32_t object, uint64_t offset)
{
        const struct named_symbol wanted = { .object = object, .start = offset };
        size_t low = 0, high = names->n_symbols;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (compare_symbol_places(&names->symbols[middle], &wanted) <= 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        if (low == 0)
                return 0;

        const struct named_symbol *symbol = &names->symbols[low - 1];
        return symbol->object == object && offset - symbol->start < symbol->size ? symbol->name : 0;
}

static const struct named_object *find_object(const struct names *names, uint32_t object)
{
        return &names->objects[object < names->n_objects ? object : OBJECT_UNKNOWN];
}

struct spot names_locate(const struct names *names, uint32_t object, uint64_t offset,
                         uint64_t code_offset)
{
        return (struct spot){
                .offset = offset,
                .function = find_function(names, object, code_offset),
                .object = find_object(names, object)->by_build,
                .has_offset = object != OBJECT_WITHHELD,
        };
}

struct spot names_locate_object(const struct names *names, uint32_t object)
{
        return (struct spot){ .object = find_object(names, object)->by_path };
}

struct frame names_describe(const struct names *names, const struct spot *spot)
{
        const struct named_object *object = find_object(names, spot->object);

        return (struct frame){
                .object = text_at(names, object->path),
                .build_id = object->build_id ? text_at(names, object->build_id) : NULL,
                .symbol = spot->function ? text_at(names, spot->function) : NULL,
                .has_offset = spot->has_offset,
                .offset = spot->offset,
        };
}
