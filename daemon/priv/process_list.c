#include "daemon/priv/process.h"

#include <fcntl.h>

/* Takes the process, and drops it if the list has it. */
static int processes_append(struct process **list, struct process *process, struct error *err)
{
        size_t n = 0;

        for (; *list && (*list)->identity.pid != process->identity.pid; list = &(*list)->next)
                n++;
        if (!*list && n < LIMIT_PROCESSES) {
                *list = process;
                return 0;
        }

        process_free(process);
        if (*list)
                return 0;
        error_hint(err, "Measure their cgroup or all CPUs instead.");
        return error_set(err, ERROR_LIMIT, "a target may have %d processes", LIMIT_PROCESSES);
}

int processes_find(struct process **ret, struct priv *priv, const struct peer *peer,
                   const pid_t *pids, size_t n_pids, struct error *err)
{
        CLEANUP(process_free) struct process *list = NULL;

        for (size_t i = 0; i < n_pids; i++) {
                struct process *process;

                int r = process_find(&process, priv, peer, pids[i], false, err);
                if (r >= 0)
                        r = processes_append(&list, process, err);
                if (r < 0)
                        return r;
        }
        *ret = steal(list);
        return 0;
}

struct process_identity processes_identity(const struct process *list)
{
        struct process_identity identity = list->identity;

        PROCESSES_FOREACH(process, list->next)
                identity.birth =
                        hash_bytes(identity.birth, &process->identity, sizeof(process->identity));
        return identity;
}

/* A process of the machine. */
struct relative {
        pid_t pid;
        pid_t parent;
        bool is_listed;
        bool is_descendant;
};

static int relative_compare(const void *pid, const void *relative)
{
        return *(const pid_t *)pid - ((const struct relative *)relative)->pid;
}

/* /proc/PID/task/TID/children would be quicker, but it can skip some, and not all kernels have it.
 */
static int relatives_read(struct relative **ret, size_t *n_ret, const struct process *list)
{
        CLEANUP(free) pid_t *pids = NULL;
        size_t n_pids = 0, n = 0;

        int r = procfs_list(&pids, &n_pids, AT_FDCWD, "/proc");
        if (r < 0)
                return r;
        struct relative *all = *ret = calloc(n_pids + 1, sizeof(*all)), *found;
        if (!all)
                return -ENOMEM;

        for (size_t i = 0; i < n_pids; i++) {
                struct task_stat stat;

                r = task_read_stat(&stat, AT_FDCWD, "/proc/%d", pids[i]);
                if (r >= 0)
                        all[n++] = (struct relative){ pids[i], stat.parent };
                else if (r != -ENOENT)
                        return r;
        }
        PROCESSES_FOREACH(process, list)
                if ((found = bsearch(&process->identity.pid, all, n, sizeof(*all),
                                     relative_compare)))
                        found->is_listed = !process_has_exited(process);

        /* A child has the higher pid unless ids have wrapped, so this takes few rounds. */
        for (bool grew = true; grew;) {
                grew = false;
                for (struct relative *each = all; each < all + n; each++) {
                        found = bsearch(&each->parent, all, n, sizeof(*all), relative_compare);
                        if (found && (found->is_listed || found->is_descendant) &&
                            !each->is_listed && !each->is_descendant)
                                grew = each->is_descendant = true;
                }
        }
        *n_ret = n;
        return 0;
}

int processes_add_descendants(struct process *list, struct priv *priv, struct error *err)
{
        CLEANUP(free) struct relative *all = NULL;
        size_t n = 0;

        int r = relatives_read(&all, &n, list);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot list the processes: %s",
                                 strerror(-r));

        for (size_t i = 0; r >= 0 && i < n; i++) {
                struct error cause = { 0 };
                struct process *process;

                if (!all[i].is_descendant)
                        continue;
                if (process_find(&process, priv, &(struct peer){ 0 }, all[i].pid, false, &cause) >=
                    0) {
                        process->is_descendant = true;
                        r = processes_append(&list, process, err);
                } else if (cause.kind != ERROR_NOT_FOUND) {
                        *err = cause;
                        return -EIO;
                }
        }
        return r;
}

size_t processes_count_descendants(const struct process *list)
{
        CLEANUP(free) struct relative *all = NULL;
        size_t n = 0, n_descendants = 0;

        relatives_read(&all, &n, list);
        for (size_t i = 0; i < n; i++)
                n_descendants += all[i].is_descendant;
        return n_descendants;
}

const struct process *processes_first_alive(const struct process *list)
{
        PROCESSES_FOREACH(process, list)
                if (!process->is_descendant && !process_has_exited(process))
                        return process;
        return NULL;
}

static bool process_descends_from(const struct process *process, pid_t pid)
{
        for (size_t i = 0; i < process->n_lineage; i++)
                if (process->lineage[i] == pid)
                        return true;
        return false;
}

size_t processes_common_lineage(const struct process *list, const pid_t **ret)
{
        size_t first = 0;

        PROCESSES_FOREACH(process, list)
                while (first + 1 < list->n_lineage &&
                       !process_descends_from(process, list->lineage[first]))
                        first++;
        *ret = list->lineage + first;
        return list->n_lineage - first;
}
