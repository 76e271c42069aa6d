/*
 * Whether a process is the caller's own. The helper may measure anything, so this takes the place
 * of the kernel's ptrace check. Rights belong to threads, and every thread must pass.
 */
#include "daemon/priv/process.h"

#include <fcntl.h>

#include "daemon/priv/helper/operations.h"
#include "daemon/priv/request.h"

/* What all the threads of a process come to. */
struct all_threads {
        bool has_foreign_id;
        bool has_undumpable;
        uint64_t capabilities;
        /* One that is not on its way out, or 0. */
        pid_t living_tid;
};

static bool peer_has_gid(const struct peer *peer, gid_t gid)
{
        for (size_t i = 0; i < peer->n_groups; i++)
                if (peer->groups[i] == gid)
                        return true;
        return peer->gid == gid;
}

static bool peer_has_ids(const struct peer *peer, const struct rights *rights)
{
        for (size_t i = 0; i < RIGHTS_N_IDS; i++)
                if (rights->uids[i] != peer->uid || !peer_has_gid(peer, rights->gids[i]))
                        return false;
        return true;
}

static int all_threads_read(struct all_threads *threads, const struct process *process,
                            const struct peer *peer)
{
        CLEANUP(free) pid_t *tids = NULL;
        size_t n_tids = 0;

        int r = process_threads(process, &tids, &n_tids);
        if (r < 0)
                return r;

        for (size_t i = 0; i < n_tids && !threads->has_foreign_id; i++) {
                struct task_status status;

                r = task_read_status(&status, process->directory_fd, "task/%d", tids[i]);
                if (r == -ENOENT)
                        continue;
                if (r < 0)
                        return r;

                threads->has_foreign_id = !peer_has_ids(peer, &status.rights);
                threads->capabilities |= status.rights.capabilities;
                if (status.has_memory) {
                        threads->has_undumpable |= !status.is_dumpable;
                        threads->living_tid = threads->living_tid ?: tids[i];
                }
        }
        return 0;
}

/* Gives 1 if the caller holds all that the process does. */
static int peer_has_capabilities(const struct peer *peer, struct priv *priv,
                                 const struct all_threads *threads)
{
        struct priv_request request = {
                .operation = OPERATION_COMPARE_USERS,
                .pid = threads->living_tid,
                .caller = { .pid = peer->pid, .uid = peer->uid },
        };
        struct task_status caller;

        if (threads->capabilities == 0)
                return 1;

        int relation = priv_call(priv, &(struct priv_call){ .request = &request });
        if (relation == -EPIPE || relation == -EMFILE)
                return relation;

        /* What its pid has gained since, by exec or by being reused, is not the caller's. */
        if (task_read_status(&caller, AT_FDCWD, "/proc/%d", peer->pid) < 0 || !caller.is_dumpable ||
            !peer_has_ids(peer, &caller.rights) || !peer_is_present(peer))
                return 0;

        return relation == USERS_OWNED ||
               (relation == USERS_SAME && !(threads->capabilities & ~caller.rights.capabilities));
}

static int deny(const struct process *process, const char *why, struct error *err)
{
        error_hint(err, "A user measures only their own processes. Others take an operator: root, "
                        "or whoever 'operators' in [access] names.");
        return error_set(err, ERROR_DENIED, "%s %d %s",
                         process->identity.tid ? "thread" : "process", process->shown_id, why);
}

int process_check_owner(const struct process *process, struct priv *priv, const struct peer *peer,
                        struct error *err)
{
        bool is_thread = process->identity.tid;
        struct all_threads threads = { 0 };

        int r = all_threads_read(&threads, process, peer);
        if (r < 0)
                return process_explain_failure(r, process->shown_id, is_thread, err);
        if (threads.has_foreign_id)
                return deny(process, "is not yours", err);
        if (!threads.living_tid || process_has_exited(process))
                return process_explain_failure(-ENOENT, process->shown_id, is_thread, err);
        if (threads.has_undumpable)
                return deny(process, "is not dumpable", err);

        r = peer_has_capabilities(peer, priv, &threads);
        if (r < 0)
                return process_explain_failure(r, process->shown_id, is_thread, err);
        return r ? 0 : deny(process, "holds capabilities that you lack", err);
}
