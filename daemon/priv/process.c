#include "daemon/priv/process.h"

#include <fcntl.h>
#include <sys/pidfd.h>

#include "daemon/priv/request.h"

static pid_t process_task_id(const struct process *process)
{
        return process->identity.tid ?: process->identity.pid;
}

void process_free(struct process *process)
{
        for (struct process *next; process; process = next) {
                next = process->next;
                close_cleanup(&process->pidfd);
                close_cleanup(&process->directory_fd);
                free(process->command);
                free(process);
        }
}

static void process_read_lineage(struct process *process)
{
        struct task_stat stat = { .parent = process->identity.pid };

        while (stat.parent > 0 && process->n_lineage < PROCESS_MAX_LINEAGE) {
                pid_t pid = stat.parent;

                process->lineage[process->n_lineage++] = pid;
                if (task_read_stat(&stat, AT_FDCWD, "/proc/%d", pid) < 0)
                        break;
        }
}

/* It goes through the helper because it reads the target's memory, which can take for ever. */
static int process_read_command(struct process *process, struct priv *priv, const char *name)
{
        struct priv_request request = {
                .operation = OPERATION_READ_COMMAND,
                .pid = process_task_id(process),
        };
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        if (priv_call(priv, &(struct priv_call){ .request = &request, .data = &text }) < 0)
                buffer_clear(&text);
        while (text.size > 0 && (text.size >= LIMIT_COMMAND_BYTES || !text.data[text.size - 1]))
                buffer_resize(&text, text.size - 1);
        for (size_t i = 0; i < text.size; i++)
                if (!text.data[i])
                        text.data[i] = ' ';

        return string_set(&process->command, text.size > 0 ? text.data : name);
}

static int process_read_birth(struct process *process)
{
        CLEANUP(buffer_clear) struct buffer boot = { 0 };

        int r = procfs_read(&boot, AT_FDCWD, "/proc/sys/kernel/random/boot_id");
        if (r < 0)
                return r == -ENOENT ? -ENODATA : r;

        process->identity.birth =
                hash_bytes(pidfd_birth(process->pidfd, process->start_ticks), boot.data, boot.size);
        return 0;
}

static int process_read(struct process *process, struct priv *priv)
{
        pid_t id = process_task_id(process);
        struct task_status status;
        struct task_stat stat;

        int r = task_read_stat(&stat, process->directory_fd, "task/%d", id);
        if (r < 0)
                return r;
        r = task_read_status(&status, process->directory_fd, "task/%d", id);
        if (r < 0)
                return r;

        process->start_ticks = stat.start_ticks;
        process->rights = status.rights;
        process->uid_map_hash = uid_map_hash(process->directory_fd);
        process_read_lineage(process);

        r = process_read_birth(process);
        return r < 0 ? r : process_read_command(process, priv, stat.name);
}

/* -ESRCH: it is a zombie. */
static int process_open(struct process **ret, struct priv *priv, pid_t pid, pid_t tid)
{
        CLEANUP(process_free) struct process *process = calloc(1, sizeof(*process));
        if (!process)
                return -ENOMEM;

        process->identity = (struct process_identity){ .pid = pid, .tid = tid };
        process->shown_id = process_task_id(process);
        process->directory_fd = -1;
        process->pidfd = pidfd_open(pid, 0);
        if (process->pidfd < 0)
                return errno == ESRCH || errno == EINVAL ? -ENOENT : -errno;

        process->directory_fd = procfs_open(AT_FDCWD, O_PATH, "/proc/%d", pid);
        int r = process->directory_fd < 0 ? process->directory_fd : process_read(process, priv);
        if (r < 0)
                return r;

        /* As it still lives, its pid has meant no other process since the pidfd was opened. */
        if (process_has_exited(process))
                return -ESRCH;
        *ret = steal(process);
        return 0;
}

/* Gives the id that the daemon knows the task by. */
static pid_t id_translate(struct priv *priv, const struct peer *peer, pid_t id, bool is_thread,
                          struct error *err)
{
        struct priv_request request = {
                .operation = OPERATION_TRANSLATE_ID,
                .pid = peer->pid,
                .inner_id = id,
        };

        if (id == 0)
                return peer->pid;
        if (!peer->has_own_pids)
                return id;

        int r = priv_call(priv, &(struct priv_call){ .request = &request });
        return r < 0 ? process_explain_failure(r, id, is_thread, err) : r;
}

/* Of another's task, a caller is told no more than that it is not the process asked for. */
static bool peer_may_know(const struct peer *peer, const struct task_status *status)
{
        return peer->uid == 0 || peer->uid == status->rights.uids[ID_REAL];
}

static int process_look_up(struct process **ret, struct priv *priv, const struct peer *peer,
                           pid_t id, bool is_thread, struct error *err)
{
        struct task_status status;

        pid_t task = id_translate(priv, peer, id, is_thread, err);
        if (task < 0)
                return task;

        int r = task_read_status(&status, AT_FDCWD, "/proc/%d", task);
        if (r < 0)
                return process_explain_failure(r, id, is_thread, err);
        if (id == 0)
                id = (pid_t)status.ids[status.n_ids - 1];

        if (!is_thread && status.pid != task && peer_may_know(peer, &status)) {
                error_hint(err, "Use the 'tid' target (pmuctl -t) for one thread, or the id of its "
                                "process for them all.");
                return error_set(err, ERROR_INVALID_PARAMS, "%d is a thread, not a process", id);
        }

        r = process_open(ret, priv, is_thread ? status.pid : task, is_thread ? task : 0);
        if (r == -ESRCH && peer_may_know(peer, &status)) {
                error_hint(err, "Nothing is left to measure.");
                return error_set(err, ERROR_NOT_FOUND, "%s %d has exited, and is a zombie",
                                 is_thread ? "thread" : "process", id);
        }
        if (r < 0)
                return process_explain_failure(r, id, is_thread, err);

        (*ret)->shown_id = id;
        return 0;
}

int process_find(struct process **ret, struct priv *priv, const struct peer *peer, pid_t id,
                 bool is_thread, struct error *err)
{
        CLEANUP(process_free) struct process *process = NULL;

        if (id < 0 || (id == 0 && is_thread)) {
                error_hint(err, "Ids start at 1. The 'self' target is the caller's own process.");
                return error_set(err, ERROR_INVALID_PARAMS, "%d is no process or thread id", id);
        }

        int r = process_look_up(&process, priv, peer, id, is_thread, err);

        /* Checked last: if the caller's pid is still its own, it was all along. */
        if ((id == 0 || peer->has_own_pids) && !peer_is_present(peer)) {
                error_hint(err, "Connect again, from a process that pmud's pid namespace shows.");
                return error_set(err, ERROR_NOT_FOUND,
                                 "the process that made this connection is gone or out of sight");
        }
        if (r < 0)
                return r;

        *ret = steal(process);
        return 0;
}

int process_refind(struct process **ret, struct priv *priv, const struct process_identity *identity,
                   struct error *err)
{
        CLEANUP(process_free) struct process *process = NULL;

        int r = process_open(&process, priv, identity->pid, identity->tid);
        if (r < 0 && r != -ENOENT && r != -ESRCH)
                return process_explain_failure(r, identity->tid ?: identity->pid, identity->tid,
                                               err);

        if (r < 0 || process->identity.birth != identity->birth) {
                error_hint(err, "Stage the session again with a living target.");
                return error_set(err, ERROR_NOT_FOUND, "the %s that was staged has exited",
                                 identity->tid ? "thread" : "process");
        }

        *ret = steal(process);
        return 0;
}

bool process_has_exited(const struct process *process)
{
        struct task_stat stat;

        if (pidfd_wait(process->pidfd, 0))
                return true;
        if (!process->identity.tid)
                return false;

        int r = task_read_stat(&stat, process->directory_fd, "task/%d", process->identity.tid);
        if (r < 0)
                return r == -ENOENT;
        return stat.is_dead || stat.start_ticks != process->start_ticks;
}

bool process_gained_privilege(const struct process *process)
{
        struct task_status now;

        if (task_read_status(&now, process->directory_fd, "task/%d", process_task_id(process)) < 0)
                return false;
        if (memcmp(&now.rights, &process->rights, sizeof(now.rights)) == 0)
                return false;

        bool new_namespace = uid_map_hash(process->directory_fd) != process->uid_map_hash;
        return rights_came_by_exec(&process->rights, &now.rights, new_namespace);
}

int process_threads(const struct process *process, pid_t **ret, size_t *n_ret)
{
        return procfs_list(ret, n_ret, process->directory_fd, "task");
}

uint64_t pid_cpu_ns(pid_t pid)
{
        struct timespec used;
        clockid_t clock;

        if (pid == 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
                return 0;
        return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

int process_thread_label(const struct process *process, pid_t tid, struct thread_label *ret)
{
        struct task_status status;
        struct task_stat stat;

        int r = task_read_status(&status, process->directory_fd, "task/%d", tid);
        if (r < 0)
                return r;
        r = task_read_stat(&stat, process->directory_fd, "task/%d", tid);
        if (r < 0)
                return r;

        ret->inner_tid = (pid_t)status.ids[status.n_ids - 1];
        memcpy(ret->name, stat.name, sizeof(ret->name));
        return 0;
}

int outsiders_find(struct priv *priv, struct outsider **ret, size_t *n_ret)
{
        struct priv_request request = { .operation = OPERATION_LIST_OUTSIDERS };
        CLEANUP(buffer_clear) struct buffer list = { 0 };

        int r = priv_call(priv, &(struct priv_call){ .request = &request, .data = &list });
        if (r < 0)
                return r;

        *n_ret = list.size / sizeof(**ret);
        *ret = (struct outsider *)steal(list.data);
        return 0;
}
