/* Reads the kernel's files and directories, through a struct kernel. */
#pragma once

#include "daemon/machine/kernel.h"
#include "proto/error.h"

#define SYSFS_CPUS "/sys/devices/system/cpu"
#define SYSFS_PMUS "/sys/bus/event_source/devices"
#define SYSFS_TRACEPOINTS "/sys/kernel/tracing/events"

/* A file's text without its final newline. The caller frees it. */
int kernel_read_text(struct kernel *kernel, char **ret, const char *path_format, ...)
        PRINTF_LIKE(3, 4);
/* A file that holds one unsigned number. */
int kernel_read_number(struct kernel *kernel, uint64_t *ret, const char *path_format, ...)
        PRINTF_LIKE(3, 4);
/* kernel.perf_event_paranoid, or the kernel's own default if it cannot be read. */
int kernel_paranoid_level(struct kernel *kernel);

/* A directory's entries, with numbers in their natural order. Starts zeroed. */
struct listing {
        char **names;
        size_t n_names;
};

/* A directory that does not exist is empty. */
int kernel_list(struct kernel *kernel, struct listing *ret, const char *path_format, ...)
        PRINTF_LIKE(3, 4);
/* Changes when an entry is added, removed or made anew. 0 if the directory cannot be read. */
uint64_t kernel_hash_directory(struct kernel *kernel, const char *path);
void listing_clear(struct listing *listing);
DEFINE_CLEAR(struct listing, listing_clear)

/*
 * The entry that word names in any case, or NULL. Paths are built from what this returns and never
 * from a client's word, so no name can lead out of its directory.
 */
const char *listing_find(const struct listing *listing, const char *word);

/* Words a failure to read what the kernel says about `subject`. */
void sysfs_format_failure(struct error *err, int negative_errno, const char *subject);
static inline int sysfs_failure(struct error *err, int negative_errno, const char *subject)
{
        sysfs_format_failure(err, negative_errno, subject);
        return negative_errno;
}
