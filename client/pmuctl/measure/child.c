#include "client/pmuctl/measure/child.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "client/pmuctl/base/command.h"

/* Anything but the session's id on the gate means that pmuctl has given up, or has died. */
static _Noreturn void child_main(char *const *command, const char *socket,
                                 const struct signals *signals, int gate_fd)
{
        /* The command may change its directory. */
        char *absolute = socket[0] == '/' ? NULL : realpath(socket, NULL);
        uint64_t session;

        if (TEMP_FAILURE_RETRY(read(gate_fd, &session, sizeof(session))) != sizeof(session))
                _exit(EXIT_SUCCESS);

        if (setenv("PMUD_SOCKET", absolute ? absolute : socket, true) == 0 &&
            (session == 0 ||
             setenv("PMUD_SESSION", string_format("%" PRIu64, session), true) == 0)) {
                signals_restore(signals);
                execvp(command[0], command);
        }

        int cause = errno;
        send(gate_fd, &cause, sizeof(cause), MSG_NOSIGNAL);
        _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int child_fork(struct child *child, const struct cli *cli, char *const *command, const int *streams,
               struct error *err)
{
        int gate[2];

        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) < 0)
                return error_set(err, ERROR_INTERNAL, "cannot start '%s': %m", command[0]);

        CLEANUP(close) int ours = gate[0];
        CLEANUP(close) int theirs = gate[1];

        pid_t pid = fork();
        if (pid < 0)
                return error_set(err, ERROR_INTERNAL, "cannot start '%s': %m", command[0]);
        if (pid == 0) {
                close(ours);
                for (int fd = STDIN_FILENO; streams && fd <= STDERR_FILENO; fd++)
                        dup2(streams[fd], fd);
                child_main(command, cli_socket(cli), cli->signals, theirs);
        }

        *child = (struct child){ pid, steal_fd(ours), true, command[0], cli->signals };
        cli->signals->command = pid;
        return 0;
}

int child_release(struct child *child, uint64_t session, struct error *err)
{
        CLEANUP(close) int gate_fd = child->gate_fd;
        int cause;

        /* A good exec closes the other end. */
        child->held = false;
        if (send(gate_fd, &session, sizeof(session), MSG_NOSIGNAL) < 0 ||
            TEMP_FAILURE_RETRY(read(gate_fd, &cause, sizeof(cause))) != sizeof(cause))
                return 0;

        if (cause == ENOENT && !strchr(child->program, '/'))
                return error_set(err, ERROR_NOT_FOUND, "%s: command not found", child->program);
        return error_set(err, ERROR_INTERNAL, "cannot run %s: %s", child->program, strerror(cause));
}

bool child_has_exited(const struct child *child)
{
        siginfo_t info = { 0 };

        return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
               info.si_pid != 0;
}

bool child_get_usage(const struct child *child, struct rusage *ret)
{
        siginfo_t info = { 0 };

        /* The C library's waitid() lacks the last argument. */
        return syscall(SYS_waitid, P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT, ret) ==
                       0 &&
               info.si_pid != 0;
}

int child_reap(struct child *child)
{
        int status = 0;

        if (child->pid == 0)
                return 0;
        if (child->held)
                close(child->gate_fd);

        while (waitpid(child->pid, &status, WNOHANG) == 0)
                signals_wait(child->signals, -1, NO_DEADLINE);

        child->signals->command = 0;
        *child = (struct child){ 0 };
        return WIFSIGNALED(status) ? EXIT_SIGNALED + WTERMSIG(status) : WEXITSTATUS(status);
}

int shell_run(struct cli *cli, const char *script, const int *streams, struct error *err)
{
        char *const command[] = { (char *)"/bin/sh", (char *)"-c", (char *)script, NULL };
        struct child child = { 0 };

        int r = cli_prepare_to_run(cli, err);
        if (r == 0)
                r = child_fork(&child, cli, command, streams, err);
        if (r == 0)
                r = child_release(&child, 0, err);

        int status = child_reap(&child);
        return r < 0 ? r : status;
}
