/* Where a command's answer goes. A write that fails there is the command's failure. */
#pragma once

#include "proto/error.h"

struct output {
        FILE *stream;
        /* The file, or NULL for a standard stream. */
        const char *path;
        bool created;
        bool used;
        /* The first failure, as a positive errno. */
        int write_errno;
};

/*
 * Opens path ("-": stdout), or else standard_fd. A file keeps its contents until the first
 * output_stream(), so that a command that fails early destroys nothing.
 */
int output_open(struct output *output, const char *path, int standard_fd, struct error *err);
FILE *output_stream(struct output *output);

/* Both report any write that has failed so far. */
int output_flush(struct output *output, struct error *err);
/* Removes a file that was created for nothing. */
int output_close(struct output *output, struct error *err);
