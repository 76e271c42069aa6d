/*
 * The socket, a lock and the database share one directory that only the caller can enter. The
 * daemon inherits the lock, so the next private command cannot begin before this one's daemon has
 * let go of the database, even if pmuctl was killed.
 */
#include "client/pmuctl/base/private.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "client/lib/socket.h"
#include "client/pmuctl/base/memory.h"

enum {
        /* Where the daemon finds them. The first is socket activation's. */
        LISTEN_FD = 3,
        LOCK_FD = 4,
        /* Long enough for a daemon that is ending, and for the other side of a pipeline. */
        PATIENCE_MS = 3000,
        RETRY_MS = 10,
};

struct private_daemon {
        char *directory;
        char *socket;
        int lock_fd;
        /* The session file that it serves in place of a database, or -1. Not ours to close. */
        int file_fd;
        /* What it writes to stderr. */
        int log_fd;
        pid_t pid;
};

static void private_daemon_free(struct private_daemon *daemon)
{
        close_cleanup(&daemon->lock_fd);
        close_cleanup(&daemon->log_fd);
        free(daemon->directory);
        free(daemon->socket);
        free(daemon);
}
DEFINE_CLEANUP(struct private_daemon, private_daemon_free)

static int directory_make(struct private_daemon *daemon, struct error *err)
{
        const char *state = getenv("XDG_STATE_HOME");
        const char *home = getenv("HOME");

        if (state && state[0] == '/')
                daemon->directory = string_format("%s/pmud", state);
        else if (home && home[0] == '/')
                daemon->directory = string_format("%s/.local/state/pmud", home);
        else
                return error_set(err, ERROR_NOT_FOUND,
                                 "--private needs an absolute path in XDG_STATE_HOME or HOME");

        for (const char *end = daemon->directory; *end;) {
                end = strchrnul(end + 1, '/');

                CLEANUP(free)
                char *path =
                        allocated(strndup(daemon->directory, (size_t)(end - daemon->directory)));
                if (mkdir(path, 0700) < 0 && errno != EEXIST) {
                        error_format(err, ERROR_STORAGE, "cannot create %s: %m", path);
                        error_hint(err, "Set XDG_STATE_HOME to a directory that you can write to.");
                        return -EIO;
                }
        }

        daemon->socket = string_format("%s/private.sock", daemon->directory);
        return 0;
}

static int lock_take(struct private_daemon *daemon, struct error *err)
{
        CLEANUP(free) char *path = string_format("%s/private.lock", daemon->directory);

        daemon->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (daemon->lock_fd < 0)
                return error_set(err, ERROR_STORAGE, "cannot open %s: %m", path);

        /* Waiting for good would deadlock a private command inside another. */
        for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += RETRY_MS) {
                if (flock(daemon->lock_fd, LOCK_EX | LOCK_NB) == 0)
                        return 0;
                if (errno != EWOULDBLOCK)
                        return error_set(err, ERROR_STORAGE, "cannot lock %s: %m", path);
                usleep(RETRY_MS * 1000);
        }

        error_hint(err,
                   "Wait for it to end, use its daemon meanwhile with '--socket %s', or give this "
                   "one another XDG_STATE_HOME.",
                   daemon->socket);
        return error_set(err, ERROR_BUSY, "another 'pmuctl --private' is using %s",
                         daemon->directory);
}

/* Gives a descriptor. */
static int socket_listen(const char *path)
{
        CLEANUP(close) int directory = -1;
        struct sockaddr_un address;

        int r = socket_address(&address, &directory, path);
        if (r < 0)
                return r;

        /* The socket's file takes its mode from the socket. */
        CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0 || fchmod(fd, 0600) < 0 || (unlink(path) < 0 && errno != ENOENT) ||
            bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
                return -errno;
        return steal_fd(fd);
}

/* It must hold none of the caller's descriptors: whoever reads a pipe waits for every writer. */
static int descriptors_arrange(const struct private_daemon *daemon, int listen_fd)
{
        int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
        bool is_reader = daemon->file_fd >= 0;
        int fds[] = {
                [STDIN_FILENO] = is_reader ? daemon->file_fd : null_fd,
                [STDOUT_FILENO] = null_fd,
                [STDERR_FILENO] = daemon->log_fd,
                [LISTEN_FD] = listen_fd,
                [LOCK_FD] = is_reader ? null_fd : daemon->lock_fd,
        };
        const int n_fds = ARRAY_SIZE(fds);

        for (int i = 0; i < n_fds; i++)
                fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, n_fds);
        for (int i = 0; i < n_fds; i++)
                if (dup2(fds[i], i) < 0)
                        return -errno;
        closefrom(n_fds);
        return 0;
}

/* pmuctl may itself run in a unit, whose settings are not the daemon's. */
static int environment_arrange(void)
{
        static const char *const foreign[] = {
                "FDSTORE",       "JOURNAL_STREAM", "LISTEN_FDNAMES",
                "NOTIFY_SOCKET", "WATCHDOG_PID",   "WATCHDOG_USEC",
        };
        CLEANUP(free) char *pid = string_format("%d", getpid());

        for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
                unsetenv(foreign[i]);
        return setenv("LISTEN_PID", pid, true) < 0 || setenv("LISTEN_FDS", "1", true) < 0 ? -errno
                                                                                          : 0;
}

static _Noreturn void daemon_exec(const struct private_daemon *daemon, const char *program,
                                  int listen_fd, pid_t parent)
{
        char *database = string_format("%s/pmud.db", daemon->directory);
        sigset_t none;

        /* In a session of its own, the terminal's Ctrl-C does not reach it. */
        setsid();
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        signal(SIGTERM, SIG_DFL);
        signal(SIGCHLD, SIG_DFL);

        if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
            descriptors_arrange(daemon, listen_fd) == 0 && environment_arrange() == 0) {
                if (daemon->file_fd >= 0)
                        execl(program, program, "--session-file", NULL);
                else
                        execl(program, program, "--database", database, "--config", "/dev/null",
                              NULL);
        }

        dprintf(STDERR_FILENO, "cannot run %s: %m\n", program);
        _exit(EXIT_FAILURE);
}

static int daemon_spawn(struct private_daemon *daemon, const char *program, struct error *err)
{
        pid_t parent = getpid();

        /* Once only the daemon holds it, its death refuses every connection that waits. */
        CLEANUP(close) int listen_fd = socket_listen(daemon->socket);
        if (listen_fd < 0)
                return error_set(err, ERROR_INTERNAL, "cannot listen at %s: %s", daemon->socket,
                                 strerror(-listen_fd));

        daemon->log_fd = memfd_create("pmud.log", MFD_CLOEXEC);
        daemon->pid = daemon->log_fd < 0 ? -1 : fork();
        if (daemon->pid < 0)
                return error_set(err, ERROR_INTERNAL, "cannot start %s: %m", program);
        if (daemon->pid == 0)
                daemon_exec(daemon, program, listen_fd, parent);
        return 0;
}

int private_daemon_start(struct private_daemon **ret, struct error *err)
{
        CLEANUP(private_daemon_free)
        struct private_daemon *daemon = allocated(malloc(sizeof(*daemon)));
        CLEANUP(free) char *program = NULL;

        *daemon = (struct private_daemon){ .lock_fd = -1, .file_fd = -1, .log_fd = -1 };

        int r = program_find_daemon(&program, err);
        if (r == 0)
                r = directory_make(daemon, err);
        if (r == 0)
                r = lock_take(daemon, err);
        if (r == 0)
                r = daemon_spawn(daemon, program, err);
        if (r < 0)
                return r;

        *ret = steal(daemon);
        return 0;
}

int private_reader_start(struct private_daemon **ret, int file_fd, struct error *err)
{
        CLEANUP(private_daemon_free)
        struct private_daemon *daemon = allocated(malloc(sizeof(*daemon)));
        CLEANUP(free) char *program = NULL;
        const char *parent = getenv("TMPDIR") ?: "/tmp";

        *daemon = (struct private_daemon){ .directory = string_format("%s/pmuctl-XXXXXX", parent),
                                           .lock_fd = -1,
                                           .file_fd = file_fd,
                                           .log_fd = -1 };

        int r = program_find_daemon(&program, err);
        if (r < 0)
                return r;
        if (!mkdtemp(daemon->directory)) {
                r = error_set(err, ERROR_STORAGE, "cannot create a directory in %s: %m", parent);
                error_hint(err, "Set TMPDIR to a directory that you can write to.");
                return r;
        }

        daemon->socket = string_format("%s/reader.sock", daemon->directory);
        r = daemon_spawn(daemon, program, err);
        if (r < 0) {
                private_reader_unlink(daemon);
                return r;
        }

        *ret = steal(daemon);
        return 0;
}

void private_reader_unlink(const struct private_daemon *reader)
{
        unlink(reader->socket);
        rmdir(reader->directory);
}

const char *private_daemon_socket(const struct private_daemon *daemon)
{
        return daemon->socket;
}

static void log_print(int fd)
{
        char chunk[BUFSIZ];
        ssize_t size;

        for (off_t at = 0; (size = pread(fd, chunk, sizeof(chunk), at)) > 0; at += size)
                fwrite(chunk, 1, (size_t)size, stderr);
}

static bool exits_within(pid_t pid, int timeout_ms, int *ret_status)
{
        for (int waited_ms = 0; waitpid(pid, ret_status, WNOHANG) == 0; waited_ms += RETRY_MS) {
                if (waited_ms >= timeout_ms)
                        return false;
                usleep(RETRY_MS * 1000);
        }
        return true;
}

/* Gives its wait status. */
static int daemon_end(const struct private_daemon *daemon, bool hung_up)
{
        int status = 0;

        if (!exits_within(daemon->pid, hung_up ? PATIENCE_MS : 0, &status)) {
                kill(daemon->pid, SIGTERM);
                TEMP_FAILURE_RETRY(waitpid(daemon->pid, &status, 0));
        }
        return status;
}

void private_reader_explain(struct private_daemon *failed, struct error *err)
{
        CLEANUP(private_daemon_free) struct private_daemon *reader = failed;
        static const char prefix[] = "pmud: ";
        char line[sizeof(err->message)] = "";

        if (daemon_end(reader, true) == 0 || pread(reader->log_fd, line, sizeof(line) - 1, 0) <= 0)
                return;

        line[strcspn(line, "\n")] = '\0';
        err->hint[0] = '\0';
        error_format(err, ERROR_STORAGE, "%s",
                     line + (strncmp(line, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0));
}

int private_daemon_stop(struct private_daemon *stopped, bool hung_up, struct error *err)
{
        CLEANUP(private_daemon_free) struct private_daemon *daemon = stopped;
        int status = daemon_end(daemon, hung_up);

        if (daemon->file_fd < 0)
                unlink(daemon->socket);

        /* It dies of SIGTERM if it had not yet got as far as handling it. */
        if (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM))
                return 0;

        log_print(daemon->log_fd);
        if (WIFSIGNALED(status))
                return error_set(err, ERROR_INTERNAL, "the private pmud was killed by SIG%s",
                                 sigabbrev_np(WTERMSIG(status)) ?: "RT");
        return error_set(err, ERROR_INTERNAL, "the private pmud failed with exit status %d",
                         WEXITSTATUS(status));
}
