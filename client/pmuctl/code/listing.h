/* One function's source or instructions, each row with its samples. */
#pragma once

#include "client/pmuctl/base/field.h"
#include "client/pmuctl/code/object_code.h"

/* An instruction of the function that was sampled, or that called what was. */
struct code_share {
        /* Of a call: that of its last byte. */
        uint64_t offset;
        /* The function's own line, also where others are inlined. The file may be NULL. */
        const char *file;
        uint64_t line;
        uint64_t samples;
        double self_share;
        double total_share;
};

struct listed_row {
        struct {
                /* An instruction has its address, and a line only if it has a share. */
                struct json_text *address, *file, *text;
                struct json_integer *line, *samples;
                struct json_real *self_share, *total_share;
                /* Rows before it are left out. */
                struct json_flag *after_gap;
        } keys;
};

struct listed_part {
        struct {
                struct json_text *symbol, *object, *build_id, *file;
                JSON_ARRAY(struct listed_row) rows;
        } keys;
};

/* What the command prints. It has notes, too. */
struct annotation {
        struct {
                struct json_integer *session, *run, *samples;
                struct json_text *event;
                JSON_ARRAY(struct listed_part) parts;
        } keys;
};

struct listing {
        struct annotation *annotation;
        struct debug_files *files;
        /* May be NULL. */
        const char *source_directory;
        /* How many rows to show on either side of one that has a share. */
        uint64_t context;
        const char *symbol;
        struct sampled_object object;
        struct code_share *shares;
        size_t n_shares;
};

/* Both add parts and notes to the annotation, and sort the shares. */
void listing_add_source(struct listing *listing);
int listing_add_instructions(struct listing *listing, struct error *err);
