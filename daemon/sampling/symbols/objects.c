#include "daemon/sampling/symbols/objects.h"

#include <fnmatch.h>
#include <limits.h>
#include <search.h>

#include "daemon/sampling/format/names.h"

enum {
        /* Of all objects together, with their paths. */
        MAX_BYTES = 32 << 20
};

const struct object fixed_objects[N_FIXED_OBJECTS] = {
        { .id = OBJECT_UNKNOWN, .kind = OBJECT_KIND_OPAQUE },
        { .id = OBJECT_KERNEL, .kind = OBJECT_KIND_KERNEL },
        { .id = OBJECT_WITHHELD, .kind = OBJECT_KIND_OPAQUE },
};

const struct object *object_ref(const struct object *object)
{
        if (object && object->id >= N_FIXED_OBJECTS)
                ((struct object *)object)->n_refs++;
        return object;
}

static void object_drop(void *node)
{
        struct object *object = node;

        if (object && object->id >= N_FIXED_OBJECTS && --object->n_refs == 0)
                free(object);
}

void object_unref(const struct object *object)
{
        object_drop((void *)object);
}

void objects_clear(struct objects *objects)
{
        tdestroy(objects->tree, object_drop);
        *objects = (struct objects){ 0 };
}

bool objects_is_anonymous(const char *path, const struct file_identity *identity)
{
        static const char *const prefixes[] = { "//anon",  "/dev/zero", "/anon_hugepage", "/SYSV",
                                                "/memfd:", "[heap]",    "[stack",         "[anon" };

        if (identity->build_id_size > 0)
                return false;
        for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
                if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
                        return true;
        return path[0] == '\0';
}

bool objects_is_jitdump(const char *path)
{
        return fnmatch("jit-*.dump*", basename(path), 0) == 0;
}

static int compare_objects(const void *a, const void *b)
{
        const struct object *x = a, *y = b;

        if (x->kind != y->kind)
                return x->kind < y->kind ? -1 : 1;
        if (x->kind == OBJECT_KIND_JIT)
                return (x->id > y->id) - (x->id < y->id);
        return memcmp(&x->identity, &y->identity, sizeof(x->identity)) ?: strcmp(x->path, y->path);
}

int objects_keep(struct objects *objects, const struct object *object)
{
        if (!object || object->id < N_FIXED_OBJECTS ||
            tfind(object, &objects->tree, compare_objects))
                return 0;
        if (!tsearch(object, &objects->tree, compare_objects))
                return -ENOMEM;

        objects->n_bytes += sizeof(*object) + strlen(object_ref(object)->path) + 1;
        return 0;
}

static const struct object *objects_add(struct objects *objects, struct object wanted)
{
        size_t size = strlen(wanted.path) + 1;

        wanted.id = N_FIXED_OBJECTS + objects->n_added;

        const struct object *const *found = tfind(&wanted, &objects->tree, compare_objects);
        if (found)
                return *found;
        if (objects->n_bytes > MAX_BYTES)
                return &fixed_objects[OBJECT_UNKNOWN];

        CLEANUP(free) struct object *object = malloc(sizeof(*object) + size);
        if (!object)
                return &fixed_objects[OBJECT_UNKNOWN];
        *object = wanted;
        object->path = memcpy(object + 1, wanted.path, size);
        if (objects_keep(objects, object) < 0)
                return &fixed_objects[OBJECT_UNKNOWN];

        objects->n_added++;
        return steal(object);
}

const struct object *objects_intern(struct objects *objects, const char *path,
                                    const struct file_identity *identity, uint64_t address,
                                    int64_t now_us)
{
        static const char deleted[] = " (deleted)";
        struct object wanted = { .kind = OBJECT_KIND_OPAQUE, .since_us = now_us };
        char plain[PATH_MAX];
        size_t length = strlen(path);

        if (length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
                length -= strlen(deleted);
        snprintf(plain, sizeof(plain), "%.*s", (int)length, path);
        wanted.path = plain;

        if (path[0] == '/') {
                wanted.kind = OBJECT_KIND_FILE;
                wanted.identity = *identity;
        } else if (strcmp(path, "[vdso]") == 0 && address > UINT32_MAX) {
                /* It is named from our own, and a 32-bit process has another. */
                wanted.kind = OBJECT_KIND_VDSO;
        }
        return objects_add(objects, wanted);
}

const struct object *objects_add_jit(struct objects *objects, int64_t born_us)
{
        return objects_add(
                objects,
                (struct object){ .kind = OBJECT_KIND_JIT, .path = "[jit]", .since_us = born_us });
}
