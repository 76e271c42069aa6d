#include "client/pmuctl/base/signals.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "client/pmuctl/base/memory.h"

DEFINE_CLEANUP(struct signals, signals_free)

static void add_unless_ignored(sigset_t *set, int number)
{
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
                sigaddset(set, number);
}

int signals_new(struct signals **ret, struct error *err)
{
        CLEANUP(signals_free) struct signals *signals = allocated(calloc(1, sizeof(*signals)));
        sigset_t set;

        /* A script's background jobs ignore SIGINT, yet `kill -INT $!` is how scripts end one. */
        sigemptyset(&set);
        sigaddset(&set, SIGINT);
        sigaddset(&set, SIGTERM);
        sigaddset(&set, SIGCHLD);
        add_unless_ignored(&set, SIGHUP);
        add_unless_ignored(&set, SIGQUIT);

        signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
        if (signals->fd < 0)
                return error_set(err, ERROR_INTERNAL, "cannot watch for signals: %m");

        /* With these blocked, a write fails and says why. */
        sigaddset(&set, SIGPIPE);
        sigaddset(&set, SIGXFSZ);
        sigprocmask(SIG_BLOCK, &set, &signals->original_mask);

        /* Where SIGCHLD is ignored, a child leaves no exit status. */
        sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL },
                  &signals->original_sigchld);

        *ret = steal(signals);
        return 0;
}

void signals_free(struct signals *signals)
{
        if (!signals)
                return;
        close_cleanup(&signals->fd);
        free(signals);
}

void signals_restore(const struct signals *signals)
{
        sigaction(SIGCHLD, &signals->original_sigchld, NULL);
        sigprocmask(SIG_SETMASK, &signals->original_mask, NULL);
}

static void signals_note(struct signals *signals, const struct signalfd_siginfo *info)
{
        int number = (int)info->ssi_signo;

        if (number == SIGCHLD)
                return;

        /* A key goes to the whole foreground group, but a hang-up only to the session's leader. */
        if (signals->command > 0 && (info->ssi_code != SI_KERNEL || number == SIGHUP))
                kill(signals->command, number);

        if (!signals->interruption) {
                signals->interruption = number;
                signals->interrupted_at_ns = monotonic_ns();
        }
}

void signals_wait(struct signals *signals, int fd, uint64_t deadline_ns)
{
        struct pollfd watched[] = { { signals->fd, POLLIN }, { fd, POLLIN } };
        uint64_t left_ns = deadline_ns - MIN(deadline_ns, monotonic_ns());
        struct timespec left = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };
        struct signalfd_siginfo info;

        ppoll(watched, ARRAY_SIZE(watched), deadline_ns == NO_DEADLINE ? NULL : &left, NULL);
        while (watched[0].revents && read(signals->fd, &info, sizeof(info)) == sizeof(info))
                signals_note(signals, &info);
}

uint64_t signals_deadline(const struct signals *signals, uint64_t patience_ns)
{
        return signals->interruption ? signals->interrupted_at_ns + patience_ns : NO_DEADLINE;
}
