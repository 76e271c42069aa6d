/*
 * Where an export goes. A regular file is written under another name and then renamed, so that it
 * is either the whole export or what it was before.
 */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "proto/buffer.h"

struct destination {
        struct cli *cli;
        /* What the format writes to: the draft if there is one, and otherwise the output itself. */
        FILE *stream;
        char *draft_path;
        /* What the draft becomes. NULL if it is to be copied to the output. */
        char *final_path;
};

/* The destination starts zeroed. With needs_path there is a draft, whatever the output is. */
int destination_open(struct destination *destination, struct cli *cli, bool needs_path,
                     struct error *err);
int destination_commit(struct destination *destination, struct error *err);
/* Removes a draft that was not committed. */
void destination_clear(struct destination *destination);

int destination_write(struct destination *destination, const void *data, size_t size,
                      struct error *err);
/* Writes out a buffer and empties it. */
int destination_drain(struct destination *destination, struct buffer *buffer, struct error *err);
/* Sets the error for a failed write. */
int destination_fail(const struct destination *destination, const char *cause, struct error *err);
