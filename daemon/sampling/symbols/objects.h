/* The files and other code that a recording has seen mapped, each once. */
#pragma once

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

/* It never changes and lasts as long as its recording, so threads may share it. */
struct object {
        uint32_t id;
        enum object_kind kind;
        const char *path;
        struct file_identity identity;
        /* On the wall clock: when a file was first seen mapped, or a JIT's process began. */
        int64_t since_us;
};

/* By the ids that every run has: OBJECT_UNKNOWN, OBJECT_KERNEL and OBJECT_WITHHELD. */
extern const struct object fixed_objects[];

/* Starts zeroed. */
struct objects {
        void *tree;
        uint32_t n_added;
        size_t n_bytes;
};

void objects_clear(struct objects *objects);

/* Whether a mapping of this path and identity is code that its process made. */
bool objects_is_anonymous(const char *path, const struct file_identity *identity);

/* These two give the unknown object if there is no room for another. */
const struct object *objects_intern(struct objects *objects, const char *path,
                                    const struct file_identity *identity, uint64_t address,
                                    int64_t now_us);
const struct object *objects_add_jit(struct objects *objects, int64_t born_us);
