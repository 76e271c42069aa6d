/*
 * A run's objects and the symbols that its samples fell in. They are stored apart from the samples,
 * as a log of entries, so that samples never wait for names.
 */
#pragma once

#include "daemon/sampling/format/columns.h"

enum {
        NAMES_MAX_OBJECTS = 1 << 15,
        NAMES_MAX_SYMBOLS = 1 << 18,
        /* Of all the symbols' names. */
        NAMES_MAX_BYTES = 12 << 20,
        SYMBOL_MAX_NAME_BYTES = 2048,
};

/* The objects that every run has. The values are stored. */
enum {
        OBJECT_UNKNOWN,
        OBJECT_KERNEL,
        /* The kernel too, but its offsets are all 0. */
        OBJECT_WITHHELD,
        N_FIXED_OBJECTS
};

/* These add an entry to a log. An object's symbols must not overlap. */
void names_log_object(struct buffer *log, uint32_t object, const char *path);
void names_log_build_id(struct buffer *log, uint32_t object, const uint8_t *build_id, size_t size);
void names_log_symbol(struct buffer *log, uint32_t object, uint64_t start, uint64_t size,
                      const char *name);
/* Adds the stored form to out, which stays empty if the log is, and empties the log. */
int names_log_pack(struct buffer *log, struct buffer *out, ZSTD_CCtx *compressor);

/* The logs read back. Once finished it does not change, and threads may share it. */
struct names;

/* NULL without memory. */
struct names *names_new(void);
struct names *names_ref(struct names *names);
void names_unref(struct names *names);
DEFINE_CLEANUP(struct names, names_unref)

/* -EBADMSG for damaged data. */
int names_unpack(struct names *names, struct cursor packed);
int names_finish(struct names *names);
size_t names_memory_bytes(const struct names *names);

/*
 * A place in code, in a form that is equal for equal places: the same file is one object however
 * it was identified, and the pieces of a function are one function. It has no padding.
 */
struct spot {
        /* 0 unless has_offset. */
        uint64_t offset;
        /* From 1. 0: it has no name. */
        uint32_t function;
        uint16_t object;
        uint16_t has_offset;
};

/* With the offset unless that is withheld. The symbol is looked for at code_offset. */
struct spot names_locate(const struct names *names, uint32_t object, uint64_t offset,
                         uint64_t code_offset);
/* The spot of a whole object, one for all with the same path. */
struct spot names_locate_object(const struct names *names, uint32_t object);

/* The texts are the names'. */
struct frame {
        const char *object;
        /* These two may be NULL. */
        const char *build_id;
        const char *symbol;
        bool has_offset;
        uint64_t offset;
};

struct frame names_describe(const struct names *names, const struct spot *spot);
