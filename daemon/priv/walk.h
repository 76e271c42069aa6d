/*
 * Looks up a path as a user would. The helper can read any file and cannot take on another uid, so
 * it holds each step to the user's rights itself.
 */
#pragma once

#include <limits.h>

#include "daemon/priv/procfs.h"

struct walker {
        uid_t uid;
        gid_t gid;
        uint32_t n_groups;
        gid_t groups[TASK_MAX_GROUPS];
};

/* Spells a path as "/a/b", or "" for the root, above which ".." does not lead. */
int path_normalize(char ret[PATH_MAX], const char *path);

/* Gives an O_PATH descriptor of a file that the walker may read. Links resolve inside root_fd. */
int walk_open(int root_fd, const char *path, const struct walker *walker);
