#include "daemon/priv/helper/operations.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static bool namespace_is_same(int a_fd, int b_fd)
{
        struct stat a;
        struct stat b;

        return fstat(a_fd, &a) == 0 && fstat(b_fd, &b) == 0 && a.st_dev == b.st_dev &&
               a.st_ino == b.st_ino;
}

/* Climbs from a namespace to the child of outer_fd that holds it. -EPERM: there is none. */
static int namespace_climb(int inner_fd, int outer_fd)
{
        CLEANUP(close) int fd = fcntl(inner_fd, F_DUPFD_CLOEXEC, 0);

        while (fd >= 0) {
                CLEANUP(close) int parent = ioctl(fd, NS_GET_PARENT);
                if (parent < 0)
                        break;
                if (namespace_is_same(parent, outer_fd))
                        return steal_fd(fd);

                close(fd);
                fd = steal_fd(parent);
        }
        return -errno;
}

int namespaces_compare_users(struct executor *executor, const struct priv_call *call)
{
        pid_t tid = call->request->pid, caller = call->request->caller.pid;
        CLEANUP(close) int inner = procfs_open(AT_FDCWD, 0, "/proc/%d/ns/user", tid);
        CLEANUP(close) int outer = procfs_open(AT_FDCWD, 0, "/proc/%d/ns/user", caller);
        uid_t owner;

        if (inner < 0 || outer < 0)
                return inner < 0 ? inner : outer;
        if (namespace_is_same(inner, outer))
                return USERS_SAME;

        CLEANUP(close) int child = namespace_climb(inner, outer);
        if (child < 0)
                return child == -EPERM ? USERS_UNRELATED : child;
        if (ioctl(child, NS_GET_OWNER_UID, &owner) < 0)
                return -errno;
        return owner == call->request->caller.uid ? USERS_OWNED : USERS_UNRELATED;
}

static bool process_is_visible(pid_t pid, int viewer_fd)
{
        CLEANUP(close) int fd = procfs_open(AT_FDCWD, 0, "/proc/%d/ns/pid", pid);

        if (fd < 0)
                return false;
        if (namespace_is_same(fd, viewer_fd))
                return true;

        CLEANUP(close) int child = namespace_climb(fd, viewer_fd);
        return child >= 0;
}

static int thread_find(pid_t pid, size_t depth, pid_t inner_id)
{
        CLEANUP(free) pid_t *tids = NULL;
        size_t n_tids = 0;

        int r = procfs_list(&tids, &n_tids, AT_FDCWD, "/proc/%d/task", pid);
        if (r < 0)
                return r;

        for (size_t i = 0; i < n_tids; i++) {
                struct task_status status;

                if (task_read_status(&status, AT_FDCWD, "/proc/%d/task/%d", pid, tids[i]) == 0 &&
                    depth < status.n_ids && status.ids[depth] == (uint32_t)inner_id)
                        return tids[i];
        }
        return -ENOENT;
}

int namespaces_translate_id(struct executor *executor, const struct priv_call *call)
{
        pid_t caller = call->request->pid, inner_id = call->request->inner_id;
        CLEANUP(close) int viewer = procfs_open(AT_FDCWD, 0, "/proc/%d/ns/pid", caller);
        CLEANUP(free) pid_t *pids = NULL;
        struct task_status status;
        size_t n_pids = 0;

        if (viewer < 0)
                return viewer;
        int r = task_read_status(&status, AT_FDCWD, "/proc/%d", caller);
        if (r < 0)
                return r;
        r = procfs_list(&pids, &n_pids, AT_FDCWD, "/proc");
        if (r < 0)
                return r;

        /* What is measured is most often new. */
        for (size_t i = n_pids; i-- > 0;) {
                if (!process_is_visible(pids[i], viewer))
                        continue;

                r = thread_find(pids[i], status.n_ids - 1, inner_id);
                if (r != -ENOENT)
                        return r;
        }
        return -ENOENT;
}
