/* The syntax of the configuration file, however an editor has saved it. */
#pragma once

#include "proto/error.h"

enum {
        INI_MAX_LINE_BYTES = 16 << 10
};

/* Embedded in the caller's own struct. The callbacks may change the text that they are given. */
struct ini_file {
        /* The heading is what stands between the brackets. */
        int (*on_section)(struct ini_file *file, char *heading, struct error *err);
        /* The key is in lower case, with underscores for hyphens. */
        int (*on_value)(struct ini_file *file, const char *key, char *value, struct error *err);
        /* The line that is being read, from 1. After a failure, the one to blame. */
        unsigned line;
};

/* Stops at the first error. One thread at a time may call it. */
int ini_file_parse(struct ini_file *file, const char *text, size_t size, struct error *err);

/* Both work in place. Trimming takes off spaces, and then one pair of quotes. */
char *ini_trim(char *text);
char *ini_lower(char *text);
