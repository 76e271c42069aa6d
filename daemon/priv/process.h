/*
 * Who is calling, and which process they mean. Whatever takes a struct priv may wait for the
 * helper, and is not for the event loop.
 */
#pragma once

#include "daemon/model/record.h"
#include "daemon/priv/priv.h"
#include "daemon/priv/procfs.h"

/* The other end of a connection, as it was when it connected. */
struct peer {
        uid_t uid;
        gid_t gid;
        /* In the daemon's pid namespace. */
        pid_t pid;
        /* With gid among them. */
        gid_t *groups;
        size_t n_groups;
        /* Tells its process from a later one with that pid. 0 in a peer that the daemon made up. */
        uint64_t birth;
        /* Its pids are not the daemon's, or nobody knows. */
        bool has_own_pids;
};

int peer_identify(struct peer *ret, int socket_fd);
int peer_copy(struct peer *ret, const struct peer *peer);
void peer_clear(struct peer *peer);
/* Its uid and groups, for the next daemon. The peer that this gives has no process. */
void peer_save(const struct peer *peer, struct buffer *out);
int peer_restore(struct peer *ret, struct cursor *in);
/* Whether its pid still names the process that connected. */
bool peer_is_present(const struct peer *peer);

enum {
        PROCESS_MAX_LINEAGE = 64
};

/* A process or thread, held so that a reused pid cannot stand in for it. */
struct process {
        struct process_identity identity;
        /* Of the whole process. Readable once that has exited. */
        int pidfd;
        /* Its own pid, then its parent's, and so on. */
        pid_t lineage[PROCESS_MAX_LINEAGE];
        size_t n_lineage;
        /* Arguments joined by spaces, cut to LIMIT_COMMAND_BYTES. */
        char *command;

        /* /proc/PID, which leads nowhere once the process is reaped. */
        int directory_fd;
        /* These three are as they were when it was found. */
        uint64_t start_ticks;
        struct rights rights;
        uint64_t uid_map_hash;
        /* What the caller calls it, for messages. */
        pid_t shown_id;

        /* A target's processes form a list: those that it names, and then their descendants. */
        struct process *next;
        bool is_descendant;
};

#define PROCESSES_FOREACH(each, list)                                                              \
        for (const struct process *each = (list); each; each = each->next)

/* id is a pid or a tid in the peer's pid namespace. 0 is the peer's own process. */
int process_find(struct process **ret, struct priv *priv, const struct peer *peer, pid_t id,
                 bool is_thread, struct error *err);
/* The same task again, or not_found. */
int process_refind(struct process **ret, struct priv *priv, const struct process_identity *identity,
                   struct error *err);
/* Frees the rest of its list too. */
void process_free(struct process *process);
DEFINE_CLEANUP(struct process, process_free)

/* denied unless the process is the peer's own right now; not_found if it has exited. */
int process_check_owner(const struct process *process, struct priv *priv, const struct peer *peer,
                        struct error *err);

/* Whether the task, which for a thread is that thread alone, has exited. It is quick. */
bool process_has_exited(const struct process *process);

/*
 * Whether it has changed to a program that runs with other rights since it was found, which makes
 * the kernel stop its counters. It is quick, and also tells of a zombie.
 */
bool process_gained_privilege(const struct process *process);

/* Its threads, ascending, in the daemon's pid namespace. The caller frees them. It is quick. */
int process_threads(const struct process *process, pid_t **ret, size_t *n_ret);

/* The CPU time of all the threads of a process. 0 if that is unknown, or the pid is 0. */
uint64_t pid_cpu_ns(pid_t pid);

struct thread_label {
        /* As the process itself knows it. */
        pid_t inner_tid;
        char name[16];
};

/* It is quick. */
int process_thread_label(const struct process *process, pid_t tid, struct thread_label *ret);

/* A process other than pmud that has counters open. */
struct outsider {
        pid_t pid;
        uid_t uid;
        char name[16];
        size_t n_counters;
};

/* The caller frees them. */
int outsiders_find(struct priv *priv, struct outsider **ret, size_t *n_ret);

/* process_list.c: several processes. All that takes a struct priv or reads all of /proc blocks. */

/* As process_find(), for each process that is named, once. */
int processes_find(struct process **ret, struct priv *priv, const struct peer *peer,
                   const pid_t *pids, size_t n_pids, struct error *err);
/* The first one's, but with a birth that tells if any of them has been replaced. */
struct process_identity processes_identity(const struct process *list);

/* Appends the living descendants that the list lacks. */
int processes_add_descendants(struct process *list, struct priv *priv, struct error *err);
/* How many those would be. */
size_t processes_count_descendants(const struct process *list);

/* The first of those that were named that has not exited, or NULL. */
const struct process *processes_first_alive(const struct process *list);
/* From the nearest process that is, or is an ancestor of, each of them. Gives its length. */
size_t processes_common_lineage(const struct process *list, const pid_t **ret);

/* failure.c: words what can go wrong with any look at a process. */

/* -ENOENT is not_found, in the same words whether the process has exited or never was. */
int process_explain_failure(int negative_errno, pid_t id, bool is_thread, struct error *err);

/* pidfd.c: what a pidfd tells of its process. */

/* Whether the process has exited, or does so in that time. */
bool pidfd_wait(int pidfd, int timeout_ms);
/* What sets a task of that process apart from all others that had its id since boot. Never 0. */
uint64_t pidfd_birth(int pidfd, uint64_t start_ticks);

/* rights.c: what a change in a task's rights says about its past. */

/* Changes when the task enters another user namespace, and anybody may read it. */
uint64_t uid_map_hash(int directory_fd);

/*
 * Whether only a setuid, setgid or file-capability program explains the change. Those make the
 * kernel drop a task's counters; a change by system call does not.
 */
bool rights_came_by_exec(const struct rights *before, const struct rights *now, bool new_namespace);
