/* The paths of cgroups by the ids that samples carry, even once they are removed. */
#pragma once

#include "daemon/machine/kernel.h"
#include "daemon/sampling/format/texts.h"

struct cgroup_paths {
        struct kernel *kernel;
        struct table by_id;
        struct texts texts;
};

void cgroup_paths_init(struct cgroup_paths *paths, struct kernel *kernel);
void cgroup_paths_clear(struct cgroup_paths *paths);

/* For one that the kernel has told of. */
void cgroup_paths_note(struct cgroup_paths *paths, uint64_t id, const char *path);
/*
 * Below the v2 mount, or "/" for the root. NULL if there is no telling. It lasts until the next
 * call. For an id that is new, it reads the whole hierarchy.
 */
const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id);
/* For a thread that no sample has told of. 0 if there is no telling. */
uint64_t cgroup_paths_id_of_thread(struct cgroup_paths *paths, pid_t tid);
