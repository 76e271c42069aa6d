#include "daemon/priv/procfs.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

enum {
        /* A status that lists 65,536 groups fits. */
        MAX_FILE_BYTES = 1 << 20,
        STAT_FIELD_STATE = 3,
        STAT_FIELD_PARENT = 4,
        STAT_FIELD_START = 22,
};

/* The kernel says ESRCH or ENOENT, depending on the moment at which the task went. */
static int gone_unify(int r)
{
        return r == -ESRCH ? -ENOENT : r;
}

PRINTF_LIKE(4, 0)
static int open_formatted(int directory_fd, int flags, const char *suffix, const char *format,
                          va_list arguments)
{
        char path[PATH_MAX];

        int size = vsnprintf(path, sizeof(path), format, arguments);
        if (size < 0 || (size_t)size + strlen(suffix) >= sizeof(path))
                return -ENAMETOOLONG;
        memcpy(path + size, suffix, strlen(suffix) + 1);

        int fd = openat(directory_fd, path, flags | O_RDONLY | O_CLOEXEC | O_NOCTTY);
        return fd < 0 ? gone_unify(-errno) : fd;
}

/* Opens the path that the calling function's own format and arguments spell. */
#define OPEN_FORMATTED(directory_fd, flags, suffix, format)                                        \
        ({                                                                                         \
                va_list arguments_;                                                                \
                va_start(arguments_, format);                                                      \
                int fd_ = open_formatted(directory_fd, flags, suffix, format, arguments_);         \
                va_end(arguments_);                                                                \
                fd_;                                                                               \
        })

static int text_read(struct buffer *text, int fd)
{
        return fd < 0 ? fd : gone_unify(buffer_add_file(text, fd, MAX_FILE_BYTES));
}

int procfs_open(int directory_fd, int flags, const char *format, ...)
{
        return OPEN_FORMATTED(directory_fd, flags, "", format);
}

int procfs_read(struct buffer *text, int directory_fd, const char *format, ...)
{
        CLEANUP(close) int fd = OPEN_FORMATTED(directory_fd, 0, "", format);

        return text_read(text, fd);
}

int directory_from_fd(DIR **ret, int fd)
{
        CLEANUP(close) int taken = fd;

        if (fd < 0)
                return fd;
        *ret = fdopendir(fd);
        return *ret ? steal_fd(taken) : -errno;
}

static int number_compare(const void *a, const void *b)
{
        return *(const int *)a - *(const int *)b;
}

int procfs_list(int **ret, size_t *n_ret, int directory_fd, const char *format, ...)
{
        CLEANUP(closedir) DIR *directory = NULL;
        CLEANUP(free) int *numbers = NULL;
        size_t n_numbers = 0;

        int r = directory_from_fd(&directory,
                                  OPEN_FORMATTED(directory_fd, O_DIRECTORY, "", format));
        if (r < 0)
                return gone_unify(r);

        for (const struct dirent *entry; (entry = readdir(directory));) {
                uint64_t value;
                if (number_parse(entry->d_name, &value) < 0 || value > INT_MAX)
                        continue;

                int *number = ARRAY_APPEND(numbers, n_numbers);
                if (!number)
                        return -ENOMEM;
                *number = (int)value;
        }

        if (n_numbers > 0)
                qsort(numbers, n_numbers, sizeof(*numbers), number_compare);
        *ret = steal(numbers);
        *n_ret = n_numbers;
        return 0;
}

/* A key starts with a newline, which the kernel escapes in the one field that a task controls. */
static const char *status_find(const char *text, const char *key)
{
        const char *line = strstr(text, key);

        return line ? line + strlen(key) : NULL;
}

static size_t status_numbers(uint32_t *numbers, size_t max, const char *text, const char *key)
{
        const char *at = status_find(text, key);
        size_t n = 0;

        while (at && n < max) {
                char *end;

                at += strspn(at, " \t");
                if (!isdigit((unsigned char)*at))
                        break;
                numbers[n++] = (uint32_t)strtoul(at, &end, 10);
                at = end;
        }
        return n;
}

static int status_parse(struct task_status *status, const char *text)
{
        const char *capabilities = status_find(text, "\nCapPrm:");
        uint32_t pid;

        if (!capabilities || status_numbers(&pid, 1, text, "\nTgid:") != 1 ||
            status_numbers(status->rights.uids, RIGHTS_N_IDS, text, "\nUid:") != RIGHTS_N_IDS ||
            status_numbers(status->rights.gids, RIGHTS_N_IDS, text, "\nGid:") != RIGHTS_N_IDS)
                return -EBADMSG;

        status->pid = (pid_t)pid;
        status->rights.capabilities = strtoull(capabilities, NULL, 16);
        status->n_groups = status_numbers(status->groups, TASK_MAX_GROUPS, text, "\nGroups:");
        status->has_memory = status_find(text, "\nVmSize:");

        /* A kernel without pid namespaces has no NSpid. */
        status->n_ids = status_numbers(status->ids, TASK_MAX_NAMESPACES, text, "\nNSpid:");
        if (status->n_ids == 0)
                status->n_ids = status_numbers(status->ids, 1, text, "\nPid:");
        return status->n_ids > 0 && pid > 0 ? 0 : -ENOENT;
}

int task_read_status(struct task_status *ret, int directory_fd, const char *format, ...)
{
        CLEANUP(close) int fd = OPEN_FORMATTED(directory_fd, 0, "/status", format);
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct stat file;

        if (fd < 0)
                return fd;
        if (fstat(fd, &file) < 0)
                return gone_unify(-errno);

        int r = text_read(&text, fd);
        if (r < 0)
                return r;
        r = status_parse(ret, text.data);
        if (r < 0)
                return r;

        /* The kernel gives the files of a task that is not dumpable to root. */
        ret->is_dumpable = ret->has_memory && file.st_uid == ret->rights.uids[ID_EFFECTIVE];
        return 0;
}

int task_read_stat(struct task_stat *ret, int directory_fd, const char *format, ...)
{
        CLEANUP(close) int fd = OPEN_FORMATTED(directory_fd, 0, "/stat", format);
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        int r = text_read(&text, fd);
        if (r < 0)
                return r;

        /* The name may hold parentheses and spaces of its own. */
        const char *name = strchr(text.data, '(');
        const char *at = strrchr(text.data, ')');
        if (!name || !at || at < name)
                return -EBADMSG;
        *ret = (struct task_stat){ 0 };
        memcpy(ret->name, name + 1, MIN((size_t)(at - name - 1), sizeof(ret->name) - 1));

        for (int field = STAT_FIELD_STATE; field <= STAT_FIELD_START; field++) {
                at = strchr(at, ' ');
                if (!at++)
                        return -EBADMSG;

                ret->is_runnable |= field == STAT_FIELD_STATE && *at == 'R';
                if (field == STAT_FIELD_STATE)
                        ret->is_dead = *at == 'Z' || *at == 'X';
                else if (field == STAT_FIELD_PARENT)
                        ret->parent = (pid_t)strtol(at, NULL, 10);
                else if (field == STAT_FIELD_START)
                        ret->start_ticks = strtoull(at, NULL, 10);
        }
        return 0;
}
