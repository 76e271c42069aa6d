/* The wrapped command. It is forked first and held, so that counters are ready before its exec. */
#pragma once

#include <sys/resource.h>

#include "client/pmuctl/base/cli.h"

/* Starts zeroed. */
struct child {
        /* 0 while there is none. */
        pid_t pid;
        /* Valid while it is held. */
        int gate_fd;
        bool held;
        const char *program;
        struct signals *signals;
};

/* The command finds pmud by PMUD_SOCKET. Unless NULL, streams become its descriptors 0 to 2. */
int child_fork(struct child *child, const struct cli *cli, char *const *command, const int *streams,
               struct error *err);
/* Lets it exec, with the session, unless that is 0, in PMUD_SESSION. Fails if the exec does. */
int child_release(struct child *child, uint64_t session, struct error *err);

/* Leaves it a zombie, so that its pid stays its own while the daemon takes the last reading. */
bool child_has_exited(const struct child *child);
/* What it and the children that it waited for have used. False unless it has exited. */
bool child_get_usage(const struct child *child, struct rusage *ret);
/* Waits for it, and gives its status as a shell would. One that is still held ends unrun, as 0. */
int child_reap(struct child *child);

/* All of that, for a script of /bin/sh. Gives its status. */
int shell_run(struct cli *cli, const char *script, const int *streams, struct error *err);
