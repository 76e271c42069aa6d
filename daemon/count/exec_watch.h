/*
 * Follows the execs of a process and its offspring, for what no counter tells.
 *
 * At the exec of a program that runs with other rights, the kernel removes the task's counters as
 * if it had exited. Its records then show an exit right after the exec, where any other program
 * would first have been mapped.
 */
#pragma once

#include "daemon/count/group_set.h"
#include "daemon/sampling/ring/rings.h"

enum {
        /* There is one for each thread and CPU, and every fork copies those of its thread. */
        EXEC_WATCH_MAX_EVENTS = 64
};

struct exec_watch {
        /* Readable when the records must be read, if they are not to be lost. */
        int epoll_fd;
        /* When a task first lost its counters at an exec, or 0. */
        uint64_t privileged_ns;
        /*
         * The main thread has lost its counters. If its id is still in use, that is by a thread
         * that has made an exec. The reader clears both to follow that one.
         */
        bool main_has_ended;
        /* The last name that it took before then, or "". */
        char main_name[16];

        pid_t main_tid;
        /* The tasks that have made an exec, and mapped nothing since. */
        pid_t *unmapped;
        size_t n_unmapped;
        /* Records were lost during this read, so nothing can be concluded from the rest. */
        bool has_lost;
        size_t reserved_bytes;
        struct rings *rings;
};

/*
 * Watches the threads that have these group sets, and whatever inherits their counters. If that
 * takes too many events, it watches main_tid alone. Blocks. NULL if descriptors or memory are
 * short.
 */
struct exec_watch *exec_watch_new(const struct counter_source *source,
                                  const struct group_set_list *group_sets,
                                  const struct target *target, pid_t main_tid);
/* Blocks. */
void exec_watch_free(struct exec_watch *watch);

/* Brings its findings up to now. It makes no system call. */
void exec_watch_read(struct exec_watch *watch);
/* The same, when epoll_fd is readable. */
void exec_watch_wake(struct exec_watch *watch);
