#include "daemon/priv/helper/helper.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "daemon/priv/channel.h"

struct server {
        int fd;
        struct executor executor;
};

/* One channel that fails ends them all, so that the daemon sees a death and not a hang. */
static _Noreturn void *server_run(void *argument)
{
        struct server *server = argument;
        int r = 0;

        while (r >= 0)
                r = channel_serve(server->fd, &server->executor);
        _exit(r == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* A listening socket or a stored counter must not live on in the helper. */
static void descriptors_close_others(const int fds[N_CHANNELS])
{
        int highest = STDERR_FILENO;

        for (size_t i = 0; i < N_CHANNELS; i++)
                highest = MAX(highest, fds[i]);
        closefrom(highest + 1);

        for (int fd = 0; fd < highest; fd++) {
                bool keep = fd == STDERR_FILENO;

                for (size_t i = 0; i < N_CHANNELS; i++)
                        keep |= fd == fds[i];
                if (!keep)
                        close(fd);
        }
}

static _Noreturn void helper_run(const int fds[N_CHANNELS], pid_t daemon_pid)
{
        struct server servers[N_CHANNELS];

        if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0 || getppid() != daemon_pid ||
            prctl(PR_SET_DUMPABLE, 0UL) < 0 || prctl(PR_SET_NAME, "pmud-helper") < 0)
                _exit(EXIT_FAILURE);
        descriptors_close_others(fds);

        for (enum channel_kind channel = 0; channel < N_CHANNELS; channel++) {
                pthread_t thread;

                servers[channel].fd = fds[channel];
                executor_init(&servers[channel].executor, channel, daemon_pid);
                if (channel != CHANNEL_EVENTS &&
                    pthread_create(&thread, NULL, server_run, &servers[channel]) != 0)
                        _exit(EXIT_FAILURE);
        }
        server_run(&servers[CHANNEL_EVENTS]);
}

pid_t helper_fork(const int fds[N_CHANNELS])
{
        pid_t daemon_pid = getpid();
        sigset_t before;
        sigset_t all;

        /* The helper never unblocks them: the daemon needs it all through its own shutdown. */
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, &before);

        pid_t pid = fork();
        if (pid == 0)
                helper_run(fds, daemon_pid);
        if (pid < 0)
                pid = -errno;

        sigprocmask(SIG_SETMASK, &before, NULL);
        return pid;
}
