/*
 * All that the PMU code asks of the kernel, so that tests can present another machine. Any thread
 * may call these. They return -errno on failure.
 */
#pragma once

#include <linux/perf_event.h>

#include "proto/buffer.h"

/* Where an event counts. What does not apply is -1; tid 0 is the opener itself. */
struct place {
        int cpu;
        pid_t tid;
        int cgroup_fd;
};

struct kernel {
        /* May block for tens of milliseconds, and so may closing. -EPIPE: the helper is dead. */
        int (*event_open)(struct kernel *kernel, const struct perf_event_attr *attr,
                          struct place place, int group_fd);
        void (*event_close)(struct kernel *kernel, int fd);
        ssize_t (*event_read)(struct kernel *kernel, int fd, void *data, size_t size);
        int (*event_control)(struct kernel *kernel, int fd, unsigned long request,
                             unsigned long argument);
        /*
         * Maps the event's control page and, after it, a ring of size bytes: a power of two, and at
         * least a page. -EPERM: it would lock too much memory.
         */
        int (*ring_map)(struct kernel *kernel, int fd, size_t size,
                        struct perf_event_mmap_page **ret);
        void (*ring_unmap)(struct kernel *kernel, struct perf_event_mmap_page *control,
                           size_t size);
        /* Has epoll_fd report the tag, once, each time that the event's ring wakes its reader. */
        int (*ring_watch)(struct kernel *kernel, int fd, int epoll_fd, uint32_t tag);
        /* Opens a file or directory under /sys or /proc, tracefs included, for reading. */
        int (*file_open)(struct kernel *kernel, const char *path);

        /* What kernel_gives_build_ids() has found. */
        _Atomic enum {
                BUILD_IDS_UNKNOWN,
                BUILD_IDS_SOUND,
                BUILD_IDS_AVOIDED
        } build_ids;
};

struct priv;

/* The running kernel, reached through the helper where that takes privilege. Free with free(). */
int kernel_new(struct kernel **ret, struct priv *priv);

/* offline.c: a kernel that is only looked at: it opens no event, and its /sys may be a copy. */

/* Only event_open and file_open are set. */
struct offline_kernel {
        struct kernel kernel;
        const char *sysfs;
};

/* sysfs stands for /sys. If it does not list the CPUs, there is one. */
struct offline_kernel offline_kernel_at(const char *sysfs);
