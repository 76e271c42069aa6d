/* A sampled object's own file and debug information, as far as the user can find them now. */
#pragma once

#include "client/pmuctl/code/debug_files.h"
#include "daemon/sampling/lines/child/debug_info.h"
#include "daemon/sampling/symbols/child/image.h"

/* What the run knows of it. */
struct sampled_object {
        const char *path;
        /* Without one, only a file at the path that has not changed since the start is the same. */
        const char *build_id;
        int64_t started_us;
        /* The offsets between which it was mapped, or 0. With them, a debug file alone will do. */
        uint64_t start;
        uint64_t end;
};

struct found_file {
        /* NULL if there is none. */
        char *path;
        struct elf_file file;
};

/* Starts zeroed. */
struct object_code {
        struct found_file program;
        struct found_file debug;
        struct found_file linked;
        struct image image;
        /* May be NULL. */
        struct debug_info *info;
};

void object_code_clear(struct object_code *code);
DEFINE_CLEAR(struct object_code, object_code_clear)

/* Each takes what it finds. The second needs the first. */
void object_code_find_program(struct object_code *code, struct debug_files *files,
                              const struct sampled_object *object);
void object_code_find_debug_info(struct object_code *code, struct debug_files *files,
                                 const struct sampled_object *object);

/* As its symbols and DWARF count, or 0. */
uint64_t object_code_address(const struct object_code *code, uint64_t offset);

/* The last time that a file was written or replaced, or 0 if it is missing. */
int64_t file_changed_us(const char *path);
