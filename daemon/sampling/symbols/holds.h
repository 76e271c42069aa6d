/*
 * Keeps the files of recently mapped objects within reach, since a process may be gone and its
 * program deleted by the time that its samples are named. These wait for the helper.
 */
#pragma once

#include "daemon/priv/target.h"
#include "daemon/sampling/symbols/objects.h"

enum {
        HOLDS_MAX = 48,
        N_LINK_PLACES = 3,
};

/* An object, and where it was mapped. */
struct mapped_object {
        const struct object *object;
        pid_t pid;
        /* Its root stands in if the process is gone. */
        pid_t parent;
        uint64_t start;
        uint64_t end;
};

struct hold {
        /* NULL for a free one. */
        const struct object *object;
        /* NULL where the default one stood in. */
        struct target_root *root;
        int fd;
        /* Negative if it has none, or its build id was not known. */
        int debug_fd;
        /* The sandbox has found both to be the object's. */
        bool is_checked;
        uint64_t used_ns;
};

struct holds {
        struct priv *priv;
        /* For processes of which not even the parent is left. May be NULL. */
        struct target_root *default_root;
        struct hold all[HOLDS_MAX];
};

/* The default root is that process's, or else our own. */
void holds_init(struct holds *holds, struct priv *priv, pid_t pid);
void holds_clear(struct holds *holds);

/* May displace another. NULL if the file cannot be had. */
struct hold *holds_take(struct holds *holds, const struct mapped_object *mapped);
/* Opens what the object's .gnu_debuglink names, in one of the places where gdb looks. */
int holds_open_linked(const struct holds *holds, const struct hold *hold, const char *link,
                      size_t place);
void holds_drop(struct hold *hold);
/* Lets go of the files that have not been needed lately, so that they keep no file system busy. */
void holds_expire(struct holds *holds);

static inline const struct target_root *holds_root(const struct holds *holds,
                                                   const struct hold *hold)
{
        return hold->root ?: holds->default_root;
}
