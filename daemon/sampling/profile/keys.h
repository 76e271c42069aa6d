/* What tells a profile's rows apart: whose samples they are, and which code they fell in. */
#pragma once

#include "daemon/sampling/format/dictionary.h"
#include "proto/error.h"

enum profile_kind {
        PROFILE_BY_SYMBOL,
        PROFILE_BY_OBJECT,
        PROFILE_BY_LINE,
        PROFILE_BY_STACK,
        /* Of the query's symbol. */
        PROFILE_BY_CALLER,
        PROFILE_BY_CALLEE,
        /* By the owner alone. */
        PROFILE_BY_OWNER,
        N_PROFILE_KINDS
};

enum owner_key {
        KEY_COMMAND = 1 << 0,
        KEY_PROCESS = 1 << 1,
        KEY_THREAD = 1 << 2,
        KEY_CGROUP = 1 << 3,
};

/* Reads a list like "command,object". */
int keys_parse(const char *list, enum profile_kind *ret_kind, unsigned *ret_owner_keys,
               struct error *err);

/* Whose samples a row has. What the keys do not ask for is NULL or 0. It has no padding. */
struct row_owner {
        const char *process;
        const char *cgroup;
        int32_t pid;
        int32_t tid;
        /* Tells no rows apart, since most threads are named only after they have begun to run. */
        const char *thread;
};

#define OWNER_KEY_BYTES offsetof(struct row_owner, thread)

/* Its texts are the segment's. */
struct row_owner owner_of_task(const struct segment_view *segment, uint32_t number, unsigned keys);
struct row_owner owner_intern(struct row_owner owner, struct texts *texts);

/* Adds what the frame is shown as. */
void frame_add_name(struct buffer *name, const struct frame *frame);
/* The name may lack a C++ function's parameters. */
bool frame_has_name(const struct frame *frame, const char *name);
