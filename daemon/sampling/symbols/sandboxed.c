#include "daemon/sampling/symbols/sandboxed.h"

#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/log.h"
#include "daemon/sampling/symbols/paths.h"

enum {
        TIMEOUT_MS = 5000,
        /* How soon a new deadline is noticed. */
        STEP_MS = 250,
};

/* Relative to our own program, so that an installation can be moved. */
static int find_program(char path[static PATH_MAX], const struct sandboxed_program *program)
{
        const char *const places[] = { CHILDREN_DIRECTORY, program->built_in };
        char own[PATH_MAX] = { 0 };

        if (readlink("/proc/self/exe", own, sizeof(own) - 1) < 0)
                return -errno;

        const char *directory = dirname(own);
        for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
                snprintf(path, PATH_MAX, "%s/%s/%s", places[i][0] == '/' ? "" : directory,
                         places[i], program->name);
                if (access(path, X_OK) == 0)
                        return 0;
        }
        return -ENOENT;
}

static int spawn(pid_t *ret, char *path, int socket_fd)
{
        posix_spawn_file_actions_t actions;
        posix_spawnattr_t attributes;
        sigset_t none;

        sigemptyset(&none);
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setsigmask(&attributes, &none);
        /* In a session of its own, the Ctrl-C that ends a recording does not cost it its names. */
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
        posix_spawn_file_actions_init(&actions);

        int r = posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO);
        if (r == 0)
                r = posix_spawn(ret, path, &actions, &attributes, (char *[]){ path, NULL },
                                (char *[]){ NULL });

        posix_spawn_file_actions_destroy(&actions);
        posix_spawnattr_destroy(&attributes);
        return -r;
}

static int sandboxed_start(struct sandboxed *child)
{
        char path[PATH_MAX];
        int fds[2];

        int r = find_program(path, child->program);
        if (r < 0)
                return r;
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
                return -errno;

        CLEANUP(close) int ours = fds[0];
        CLEANUP(close) int theirs = fds[1];

        r = spawn(&child->pid, path, theirs);
        if (r < 0)
                return r;
        child->fd = steal_fd(ours);
        return 0;
}

void sandboxed_stop(struct sandboxed *child)
{
        if (child->pid == 0)
                return;

        kill(child->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
        close(child->fd);
        child->pid = 0;
}

static bool await_reply(const struct sandboxed *child)
{
        for (unsigned waited_ms = 0;
             waited_ms < (child->timeout_ms ?: TIMEOUT_MS) && !sandboxed_is_out_of_time(child);
             waited_ms += STEP_MS)
                if (poll(&(struct pollfd){ child->fd, POLLIN }, 1, STEP_MS) > 0)
                        return true;
        return false;
}

int sandboxed_send(struct sandboxed *child, struct sandboxed_exchange *exchange)
{
        return message_send(child->fd, exchange->request, ARRAY_SIZE(exchange->request),
                            exchange->fds, exchange->n_fds);
}

ssize_t sandboxed_receive(struct sandboxed *child, struct sandboxed_exchange *exchange,
                          int timeout_ms)
{
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ child->fd, POLLIN }, 1, timeout_ms)) <= 0)
                return -ETIMEDOUT;

        ssize_t size = readv(child->fd, exchange->reply, ARRAY_SIZE(exchange->reply)) -
                       (ssize_t)exchange->reply[0].iov_len;
        return size < 0 ? -EPIPE : size;
}

ssize_t sandboxed_finish(struct sandboxed *child, struct sandboxed_exchange *exchange)
{
        ssize_t size = await_reply(child) ? sandboxed_receive(child, exchange, 0) : -ETIMEDOUT;

        if (size < 0) {
                log_warning("%s %s, so %s", child->program->name,
                            size != -ETIMEDOUT                ? "died"
                            : sandboxed_is_out_of_time(child) ? "ran out of time"
                                                              : "hung",
                            child->program->loss);
                sandboxed_stop(child);
                child->n_deaths++;
        }
        return size;
}

ssize_t sandboxed_call(struct sandboxed *child, struct sandboxed_exchange *exchange)
{
        int r = child->pid > 0 ? 0 : sandboxed_start(child);
        if (r < 0) {
                log_warning("cannot start %s, so %s: %s", child->program->name,
                            child->program->loss, strerror(-r));
                child->n_deaths++;
                return -ETIMEDOUT;
        }

        /* No reply will come then, so none is waited for. */
        if (sandboxed_send(child, exchange) < 0)
                shutdown(child->fd, SHUT_RDWR);
        return sandboxed_finish(child, exchange);
}
