/*
 * What /proc tells anybody about a task. Paths are relative to directory_fd, as with openat(). A
 * task that is gone is always -ENOENT.
 */
#pragma once

#include <dirent.h>

#include "proto/buffer.h"

enum {
        /* Real, effective, saved and file system. */
        RIGHTS_N_IDS = 4,
        TASK_MAX_NAMESPACES = 33,
        TASK_MAX_GROUPS = 256,
};

enum {
        ID_REAL,
        ID_EFFECTIVE,
        ID_SAVED
};

struct rights {
        uint32_t uids[RIGHTS_N_IDS];
        uint32_t gids[RIGHTS_N_IDS];
        /* The permitted set, which holds in the task's own user namespace. */
        uint64_t capabilities;
};

struct task_status {
        pid_t pid;
        struct rights rights;
        uint32_t groups[TASK_MAX_GROUPS];
        size_t n_groups;
        /* Its id in the daemon's pid namespace, then in each one further in. */
        uint32_t ids[TASK_MAX_NAMESPACES];
        size_t n_ids;
        /* Kernel threads and tasks on their way out have none, and are never dumpable. */
        bool has_memory;
        bool is_dumpable;
};

struct task_stat {
        char name[16];
        bool is_dead;
        bool is_runnable;
        pid_t parent;
        uint64_t start_ticks;
};

/* For reading, and close-on-exec, whatever else the flags say. */
int procfs_open(int directory_fd, int flags, const char *format, ...) PRINTF_LIKE(3, 4);
/* Appends a whole file. */
int procfs_read(struct buffer *text, int directory_fd, const char *format, ...) PRINTF_LIKE(3, 4);
/* The entries of a directory that are numbers, ascending. The caller frees them. */
int procfs_list(int **ret, size_t *n_ret, int directory_fd, const char *format, ...)
        PRINTF_LIKE(4, 5);

/* The format names the task's directory. */
int task_read_status(struct task_status *ret, int directory_fd, const char *format, ...)
        PRINTF_LIKE(3, 4);
int task_read_stat(struct task_stat *ret, int directory_fd, const char *format, ...)
        PRINTF_LIKE(3, 4);

/* Takes the descriptor, or the failure to get one. Gives it back for as long as ret is open. */
int directory_from_fd(DIR **ret, int fd);
DEFINE_CLEANUP(DIR, closedir)
