/*
 * What a segment's numbers and addresses are called. Names are stored apart from the samples, as a
 * log, so that samples never wait for them. A later entry overrides an earlier one, so a run can be
 * given better names at any time.
 */
#pragma once

#include "daemon/sampling/format/columns.h"

enum {
        /* These three are for one segment. A reader passes over the places beyond them. */
        NAMES_MAX_OBJECTS = 1 << 15,
        NAMES_MAX_PLACES = 1 << 19,
        NAMES_MAX_BYTES = 12 << 20,
        SYMBOL_MAX_NAME_BYTES = 2048,
        PLACE_MAX_FUNCTIONS = 64,
};

/* The objects that every run has. The values are stored. */
enum {
        OBJECT_UNKNOWN,
        OBJECT_KERNEL,
        /* The kernel too, but its offsets are all 0. */
        OBJECT_WITHHELD,
        N_FIXED_OBJECTS
};

/* A function, and where in its source some code is. What is not known is NULL or 0. */
struct source_line {
        const char *function;
        const char *file;
        uint64_t line;
};

/* A range of an object's code, for a span of time. */
struct code_place {
        uint64_t object;
        uint64_t start;
        uint64_t size;
        /* Since the run began. A to_ns of 0 is no end. */
        uint64_t from_ns;
        uint64_t to_ns;
        /* Where its function begins, if that has no name, or shares it with another. Else 0. */
        uint64_t entry;
        /*
         * At least one: the function that holds the code, and then those inlined into it. Each but
         * the last has the line at which it calls the next. If the first has a file and no
         * function, the place gives only lines, and another gives the name.
         */
        const struct source_line *lines;
        size_t n_lines;
};

/* Starts zeroed. */
struct names_log {
        struct buffer columns[3];
};

void names_log_object(struct names_log *log, uint64_t object, const char *path);
void names_log_build_id(struct names_log *log, uint64_t object, const uint8_t *build_id,
                        size_t size);
void names_log_cgroup(struct names_log *log, uint64_t cgroup, const char *path);
/* A limit has kept some of the object's lines from being read. */
void names_log_lines_cut(struct names_log *log, uint64_t object);
void names_log_place(struct names_log *log, const struct code_place *place);
/* Adds the stored form to out, which stays empty if the log is, and empties the log. */
int names_log_pack(struct names_log *log, struct buffer *out, ZSTD_CCtx *compressor);
void names_log_clear(struct names_log *log);

/* The logs read back. All that they give lasts as long as they do. */
struct names;

/* NULL without memory. */
struct names *names_new(void);
void names_free(struct names *names);
DEFINE_CLEANUP(struct names, names_free)

/* -EBADMSG for damaged data. */
int names_unpack(struct names *names, struct cursor packed);
/* After the last log, and before the calls below. */
void names_finish(struct names *names);
size_t names_memory_bytes(const struct names *names);

/* These three may give NULL. */
const char *names_find_cgroup(const struct names *names, uint64_t cgroup);
const struct code_place *names_find_place(const struct names *names, uint64_t object,
                                          uint64_t offset, uint64_t time_ns);
const struct code_place *names_find_lines(const struct names *names, uint64_t object,
                                          uint64_t offset, uint64_t time_ns);
bool names_have_lines_cut(const struct names *names, uint64_t object);
/* The first time after this one at which a place begins or ends, or UINT64_MAX. */
uint64_t names_next_change(const struct names *names, uint64_t time_ns);

/* What is shown of an address. It has no padding. */
struct frame {
        const char *object;
        /* These two may be NULL. */
        const char *build_id;
        const char *symbol;
        /* That of its place. */
        uint64_t entry;
        /* 0 unless has_offset. */
        uint64_t offset;
        uint64_t has_offset;
        /* The rest is only there where lines are asked for. The file may be NULL. */
        const char *file;
        uint32_t line;
        /* 0 for the function that holds the code, 1 for one that is inlined into that, and so on.
         */
        uint16_t inline_depth;
        uint16_t is_return;
};

/* With the offset unless that is withheld. The place is looked for at code_offset. */
struct frame names_describe(const struct names *names, uint64_t object, uint64_t offset,
                            uint64_t code_offset, uint64_t time_ns);

/* The same frame with texts that are interned there. */
struct texts;
struct frame frame_intern(struct frame frame, struct texts *texts);
