#include "daemon/machine/sysfs.h"
#include "daemon/priv/procfs.h"

#include <limits.h>
#include <stdarg.h>
#include <strings.h>

enum {
        MAX_FILE_BYTES = 4 << 20,
        DEFAULT_PARANOID_LEVEL = 2,
};

/* Opens the path that the calling function's own format and arguments spell. */
#define PATH_OPEN(kernel, format)                                                                  \
        ({                                                                                         \
                char path_[PATH_MAX];                                                              \
                va_list arguments_;                                                                \
                va_start(arguments_, format);                                                      \
                size_t size_ = (size_t)vsnprintf(path_, sizeof(path_), format, arguments_);        \
                va_end(arguments_);                                                                \
                size_ < sizeof(path_) ? (kernel)->file_open(kernel, path_) : -ENAMETOOLONG;        \
        })

/* Takes the descriptor, or the failure to get one. */
static int text_read(char **ret, int opened)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        CLEANUP(close) int fd = opened;
        if (fd < 0)
                return fd;

        int r = buffer_add_file(&text, fd, MAX_FILE_BYTES);
        if (r < 0)
                return r;
        if (text.size > 0 && text.data[text.size - 1] == '\n')
                buffer_resize(&text, text.size - 1);

        *ret = buffer_steal(&text);
        return *ret ? 0 : -ENOMEM;
}

int kernel_read_text(struct kernel *kernel, char **ret, const char *path_format, ...)
{
        return text_read(ret, PATH_OPEN(kernel, path_format));
}

int kernel_read_number(struct kernel *kernel, uint64_t *ret, const char *path_format, ...)
{
        CLEANUP(free) char *text = NULL;

        int r = text_read(&text, PATH_OPEN(kernel, path_format));
        return r < 0 ? r : number_parse(text, ret);
}

int kernel_paranoid_level(struct kernel *kernel)
{
        CLEANUP(free) char *text = NULL;

        if (kernel_read_text(kernel, &text, "/proc/sys/kernel/perf_event_paranoid") < 0)
                return DEFAULT_PARANOID_LEVEL;
        return (int)strtol(text, NULL, 10);
}

static int name_compare(const void *a, const void *b)
{
        return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int listing_fill(struct listing *listing, DIR *directory)
{
        for (;;) {
                errno = 0;
                const struct dirent *entry = readdir(directory);
                if (!entry)
                        return -errno;
                if (entry->d_name[0] == '.')
                        continue;

                char **name = ARRAY_APPEND(listing->names, listing->n_names);
                if (!name || string_set(name, entry->d_name) < 0)
                        return -ENOMEM;
        }
}

int kernel_list(struct kernel *kernel, struct listing *ret, const char *path_format, ...)
{
        CLEANUP(closedir) DIR *directory = NULL;

        *ret = (struct listing){ 0 };
        int fd = directory_from_fd(&directory, PATH_OPEN(kernel, path_format));
        if (fd < 0)
                return fd == -ENOENT || fd == -ENOTDIR ? 0 : fd;

        int r = listing_fill(ret, directory);
        if (r < 0)
                listing_clear(ret);
        else if (ret->n_names > 1)
                qsort(ret->names, ret->n_names, sizeof(*ret->names), name_compare);
        return r;
}

uint64_t kernel_hash_directory(struct kernel *kernel, const char *path)
{
        CLEANUP(closedir) DIR *directory = NULL;
        uint64_t hash = HASH_SEED;

        if (directory_from_fd(&directory, kernel->file_open(kernel, path)) < 0)
                return 0;
        for (const struct dirent *entry; (entry = readdir(directory));)
                hash = hash_bytes(hash_bytes(hash, &entry->d_ino, sizeof(entry->d_ino)),
                                  entry->d_name, strlen(entry->d_name));
        return hash;
}

void listing_clear(struct listing *listing)
{
        for (size_t i = 0; i < listing->n_names; i++)
                free(listing->names[i]);
        free(listing->names);
        *listing = (struct listing){ 0 };
}

const char *listing_find(const struct listing *listing, const char *word)
{
        const char *found = NULL;

        for (size_t i = 0; i < listing->n_names; i++) {
                if (strcmp(listing->names[i], word) == 0)
                        return listing->names[i];
                if (!found && strcasecmp(listing->names[i], word) == 0)
                        found = listing->names[i];
        }
        return found;
}

void sysfs_format_failure(struct error *err, int negative_errno, const char *subject)
{
        enum error_kind kind = ERROR_INTERNAL;

        if (negative_errno == -EMFILE || negative_errno == -ENFILE) {
                kind = ERROR_LIMIT;
                error_hint(err, "Stop some sessions, or raise the daemon's LimitNOFILE.");
        }
        error_format(err, kind, "cannot read the kernel's description of %s: %s", subject,
                     negative_errno == -EPIPE ? "the privileged helper is dead"
                                              : strerror(-negative_errno));
}
