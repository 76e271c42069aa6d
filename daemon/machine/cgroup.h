/* Control groups (v2) as targets. */
#pragma once

#include "daemon/machine/kernel.h"
#include "proto/error.h"

/*
 * Opens one by its path below the v2 mount, or by a systemd unit's name. Of a pattern, opens
 * the part before the first name with a wildcard. Gives the descriptor.
 */
int cgroup_open(struct kernel *kernel, const char *name, struct error *err);
/* From the first name that has a wildcard, or else the empty end. */
const char *cgroup_pattern(const char *name);
/* A removed cgroup's counters still read, so this is the only way to tell. It is quick. */
bool cgroup_is_removed(int fd);
/* Whether no task has run in it yet. It is quick. */
bool cgroup_is_unused(int fd);

struct cgroup_match {
        /* Below the v2 mount. */
        char *path;
        /* Its inode number, which no later cgroup has. */
        uint64_t id;
        /* 0 if it matches itself, 1 if its parent does, and so on. */
        unsigned level;
};

/* The caller sets the first three. */
struct cgroup_search {
        /* As for cgroup_open(). If it is no pattern, that cgroup's children match. */
        const char *name;
        unsigned n_levels;
        /* Unless it is -1, it is made to watch for all that could change the answer. */
        int inotify_fd;

        /* By level, and then by path. */
        struct cgroup_match *matches;
        size_t n_matches;
        /* The v2 mount. */
        int root_fd;
        size_t n_visited;
};

/* Blocks. Clear the search afterwards, even if it fails. */
int cgroup_search_run(struct cgroup_search *search, struct kernel *kernel, struct error *err);
void cgroup_search_clear(struct cgroup_search *search);
DEFINE_CLEAR(struct cgroup_search, cgroup_search_clear)
