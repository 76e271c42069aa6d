/*
 * The files that name a sampled process's addresses. Each call gives a read-only descriptor of a
 * regular file, or -errno. They may wait for the helper, and are not for the event loop.
 */
#pragma once

#include "daemon/priv/priv.h"
#include "daemon/priv/walk.h"

/*
 * A process's root directory and its owner's rights. Paths resolve inside the one, with the other.
 * It outlives the process, and serves as well for a child that was gone before it could be asked.
 */
struct target_root {
        int fd;
        struct walker walker;
        /* As the process itself knows it. */
        pid_t inner_pid;
};

/* As a line of maps or an mmap record has it. */
struct mapped_file {
        uint64_t start;
        uint64_t end;
        /* 0 if unknown. Inodes are reused, so compare the build id or the generation as well. */
        uint64_t inode;
        const char *path;
};

/* -ENOENT: the process has exited. */
int target_root_new(struct target_root **ret, struct priv *priv, pid_t pid);
void target_root_free(struct target_root *root);
DEFINE_CLEANUP(struct target_root, target_root_free)

int target_open_maps(struct priv *priv, pid_t pid);
/*
 * What pid has mapped at exactly that range, even if it is deleted or unreadable; else the file at
 * that path. -ESTALE: that is another inode by now. -ENOEXEC: it is no program, library or jitdump.
 */
int target_open_mapped(struct priv *priv, const struct target_root *root, pid_t pid,
                       const struct mapped_file *file);
/* Looks under /usr/lib/debug/.build-id, in that root and then in the daemon's. */
int target_open_debug_file(struct priv *priv, const struct target_root *root,
                           const uint8_t *build_id, size_t size);
/* The same for one that a link names. Only what is under /usr/lib/debug may be the daemon's. */
int target_open_debug_path(struct priv *priv, const struct target_root *root, const char *path);

/* The same as the root, but at its /tmp. That stays readable after its mount has gone. */
int target_tmp_new(struct target_root **ret, struct priv *priv, const struct target_root *root);
/* perf-INNER_PID.map in such a /tmp, if the process's owner wrote it. */
int target_open_perf_map(struct priv *priv, const struct target_root *tmp);

/* Its addresses may still all read 0. */
int kallsyms_open(struct priv *priv);
