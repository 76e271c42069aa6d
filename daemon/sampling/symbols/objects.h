/* The files and other code that processes have mapped, each once. */
#pragma once

#include <stdatomic.h>

#include "daemon/sampling/ring/record.h"

enum object_kind {
        OBJECT_KIND_FILE,
        OBJECT_KIND_VDSO,
        /* One process's anonymous code. Its offsets are addresses. */
        OBJECT_KIND_JIT,
        OBJECT_KIND_KERNEL,
        /* Nothing can name its addresses. */
        OBJECT_KIND_OPAQUE,
};

/* Threads may share it, each with a reference. */
struct object {
        /* No other object of the recording ever has it. */
        uint64_t id;
        enum object_kind kind;
        const char *path;
        struct file_identity identity;
        /* On the wall clock: when a file was first seen mapped, or a JIT's process began. */
        int64_t since_us;
        atomic_uint n_refs;
};

/* Both take NULL. */
const struct object *object_ref(const struct object *object);
void object_unref(const struct object *object);

/* By the ids that every run has: OBJECT_UNKNOWN, OBJECT_KERNEL and OBJECT_WITHHELD. */
extern const struct object fixed_objects[];

/* Starts zeroed. It holds a reference to each. */
struct objects {
        void *tree;
        uint64_t n_added;
        size_t n_bytes;
};

void objects_clear(struct objects *objects);

/* Adds one that another set has, unless this has it already. */
int objects_keep(struct objects *objects, const struct object *object);

/* Whether a mapping of this path and identity is code that its process made. */
bool objects_is_anonymous(const char *path, const struct file_identity *identity);

/* A JIT maps its dump as code, so that profilers learn of it. */
bool objects_is_jitdump(const char *path);

/* These two give the unknown object if there is no room for another. */
const struct object *objects_intern(struct objects *objects, const char *path,
                                    const struct file_identity *identity, uint64_t address,
                                    int64_t now_us);
const struct object *objects_add_jit(struct objects *objects, int64_t born_us);
