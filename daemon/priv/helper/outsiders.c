#include "daemon/priv/helper/operations.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>

#include "daemon/priv/process.h"

struct fd_table {
        pid_t pid;
        int *fds;
        size_t n_fds;
};

static void fd_table_clear_cleanup(struct fd_table *table)
{
        free(table->fds);
}

static bool descriptor_is_counter(int directory_fd, int fd)
{
        static const char expected[] = "anon_inode:[perf_event]";
        char link[sizeof(expected)];
        char name[16];

        snprintf(name, sizeof(name), "%d", fd);
        ssize_t size = readlinkat(directory_fd, name, link, sizeof(link));
        return size == sizeof(expected) - 1 && memcmp(link, expected, (size_t)size) == 0;
}

/* A process that is gone, or closed to us, holds none. */
static int fd_table_load(struct fd_table *table)
{
        CLEANUP(close) int directory = procfs_open(AT_FDCWD, O_PATH, "/proc/%d/fd", table->pid);
        size_t n_all = 0;

        int r = directory < 0 ? directory : procfs_list(&table->fds, &n_all, directory, ".");
        if (r < 0)
                return r == -ENOENT || r == -EACCES || r == -EPERM ? 0 : r;

        for (size_t i = 0; i < n_all; i++)
                if (descriptor_is_counter(directory, table->fds[i]))
                        table->fds[table->n_fds++] = table->fds[i];
        return 0;
}

/* The kernel's own order of open files. Two that it cannot compare differ. */
static int file_compare(pid_t a_pid, int a_fd, pid_t b_pid, int b_fd)
{
        long order = syscall(SYS_kcmp, a_pid, b_pid, KCMP_FILE, (long)a_fd, (long)b_fd);

        if (order == 0)
                return 0;
        return order == 1 ? -1 : 1;
}

static int descriptor_compare(const void *a, const void *b, void *pid)
{
        return file_compare(*(pid_t *)pid, *(const int *)a, *(pid_t *)pid, *(const int *)b);
}

static bool fd_table_shares(const struct fd_table *sorted, pid_t pid, int fd)
{
        for (size_t low = 0, high = sorted->n_fds; low < high;) {
                size_t middle = low + (high - low) / 2;
                int order = file_compare(pid, fd, sorted->pid, sorted->fds[middle]);

                if (order == 0)
                        return true;
                if (order < 0)
                        high = middle;
                else
                        low = middle + 1;
        }
        return false;
}

static int outsider_add(struct buffer *list, const struct fd_table *daemon, pid_t pid)
{
        CLEANUP(fd_table_clear) struct fd_table table = { .pid = pid };
        struct outsider outsider = { .pid = pid };
        struct task_status status;
        struct task_stat stat;

        int r = fd_table_load(&table);
        if (r < 0)
                return r;

        /* systemd's descriptor store and libpmud's callers hold copies of pmud's own counters. */
        for (size_t i = 0; i < table.n_fds; i++)
                outsider.n_counters += !fd_table_shares(daemon, pid, table.fds[i]);
        if (outsider.n_counters == 0 || task_read_status(&status, AT_FDCWD, "/proc/%d", pid) < 0 ||
            task_read_stat(&stat, AT_FDCWD, "/proc/%d", pid) < 0)
                return 0;

        outsider.uid = status.rights.uids[ID_REAL];
        memcpy(outsider.name, stat.name, sizeof(outsider.name));
        buffer_add(list, &outsider, sizeof(outsider));
        return 0;
}

int outsiders_scan(struct executor *executor, const struct priv_call *call)
{
        struct buffer *list = call->data;
        CLEANUP(fd_table_clear) struct fd_table daemon = { .pid = executor->daemon_pid };
        CLEANUP(free) pid_t *pids = NULL;
        size_t n_pids = 0;

        int r = fd_table_load(&daemon);
        if (r < 0)
                return r;
        if (daemon.n_fds > 0)
                qsort_r(daemon.fds, daemon.n_fds, sizeof(int), descriptor_compare, &daemon.pid);

        r = procfs_list(&pids, &n_pids, AT_FDCWD, "/proc");
        for (size_t i = 0; r >= 0 && i < n_pids; i++) {
                if (list->size + sizeof(struct outsider) > REPLY_MAX_DATA_BYTES)
                        break;
                if (pids[i] != daemon.pid && pids[i] != getpid())
                        r = outsider_add(list, &daemon, pids[i]);
        }
        return r;
}
