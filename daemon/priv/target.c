#include "daemon/priv/target.h"

#include <fcntl.h>

#include "daemon/priv/request.h"

void target_root_free(struct target_root *root)
{
        if (!root)
                return;

        close_cleanup(&root->fd);
        free(root);
}

/* Once a main thread has exited, only the other threads lead to the process's memory and root. */
static pid_t living_thread(pid_t pid)
{
        CLEANUP(free) int *tids = NULL;
        struct task_stat stat;
        size_t n_tids = 0;

        if (task_read_stat(&stat, AT_FDCWD, "/proc/%d/task/%d", pid, pid) == 0 && stat.is_dead)
                procfs_list(&tids, &n_tids, AT_FDCWD, "/proc/%d/task", pid);
        for (size_t i = 0; i < n_tids; i++)
                if (tids[i] != pid)
                        return tids[i];
        return pid;
}

int target_root_new(struct target_root **ret, struct priv *priv, pid_t pid)
{
        struct priv_request request = { .operation = OPERATION_OPEN_ROOT,
                                        .pid = living_thread(pid) };
        CLEANUP(close) int directory = procfs_open(AT_FDCWD, O_PATH, "/proc/%d", pid);
        struct task_status status;

        if (directory < 0)
                return directory;
        CLEANUP(target_root_free) struct target_root *root = calloc(1, sizeof(*root));
        if (!root)
                return -ENOMEM;

        root->fd = priv_call(priv, &(struct priv_call){ .request = &request });
        if (root->fd < 0)
                return root->fd;

        /* This fails if the pid has been reused, so the root and the rights are one process's. */
        int r = task_read_status(&status, directory, ".");
        if (r < 0)
                return r;

        root->inner_pid = (pid_t)status.ids[status.n_ids - 1];
        root->walker.uid = status.rights.uids[ID_REAL];
        root->walker.gid = status.rights.gids[ID_REAL];
        root->walker.n_groups = (uint32_t)status.n_groups;
        memcpy(root->walker.groups, status.groups, status.n_groups * sizeof(gid_t));

        *ret = steal(root);
        return 0;
}

static int root_call(struct priv *priv, const struct target_root *root,
                     struct priv_request *request)
{
        request->file.walker = root->walker;
        return priv_call(priv,
                         &(struct priv_call){ .request = request, .fds = &root->fd, .n_fds = 1 });
}

int target_open_maps(struct priv *priv, pid_t pid)
{
        struct priv_request request = { .operation = OPERATION_OPEN_MAPS,
                                        .pid = living_thread(pid) };

        return priv_call(priv, &(struct priv_call){ .request = &request });
}

int target_open_mapped(struct priv *priv, const struct target_root *root, pid_t pid,
                       const struct mapped_file *file)
{
        struct priv_request request = {
                .operation = OPERATION_OPEN_OBJECT,
                .pid = living_thread(pid),
                .file = { .start = file->start, .end = file->end, .inode = file->inode },
        };

        if (!memccpy(request.file.path, file->path, '\0', sizeof(request.file.path)))
                return -ENAMETOOLONG;
        return root_call(priv, root, &request);
}

int target_open_debug_file(struct priv *priv, const struct target_root *root,
                           const uint8_t *build_id, size_t size)
{
        struct priv_request request = {
                .operation = OPERATION_OPEN_DEBUG_FILE,
                .file = { .build_id_size = (uint8_t)size },
        };

        if (size == 0 || size > sizeof(request.file.build_id))
                return -EINVAL;
        memcpy(request.file.build_id, build_id, size);
        return root_call(priv, root, &request);
}

int target_open_debug_path(struct priv *priv, const struct target_root *root, const char *path)
{
        struct priv_request request = { .operation = OPERATION_OPEN_DEBUG_FILE,
                                        .file = { .path = "" } };

        if (!memccpy(request.file.path, path, '\0', sizeof(request.file.path)))
                return -ENAMETOOLONG;
        return root_call(priv, root, &request);
}

int target_tmp_new(struct target_root **ret, struct priv *priv, const struct target_root *root)
{
        struct priv_request request = { .operation = OPERATION_OPEN_TMP, .file = { .path = "" } };

        CLEANUP(target_root_free) struct target_root *tmp = malloc(sizeof(*tmp));
        if (!tmp)
                return -ENOMEM;

        *tmp = *root;
        tmp->fd = root_call(priv, root, &request);
        if (tmp->fd < 0)
                return tmp->fd;
        *ret = steal(tmp);
        return 0;
}

int target_open_perf_map(struct priv *priv, const struct target_root *tmp)
{
        struct priv_request request = {
                .operation = OPERATION_OPEN_PERF_MAP,
                .pid = tmp->inner_pid,
                .file = { .path = "" },
        };

        return root_call(priv, tmp, &request);
}

int kallsyms_open(struct priv *priv)
{
        struct priv_request request = { .operation = OPERATION_OPEN_KALLSYMS };

        return priv_call(priv, &(struct priv_call){ .request = &request });
}
