#include "tests/unit/priv/actor.h"

#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "daemon/priv/helper/helper.h"

static _Noreturn void actor_run(const struct sockaddr_un *address, socklen_t size,
                                void (*prepare)(void), void (*step)(void))
{
        char byte;

        closefrom(STDERR_FILENO + 1);
        if (prepare)
                prepare();

        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        assert_return_code(connect(fd, (const struct sockaddr *)address, size), errno);
        while (read(fd, &byte, 1) == 1) {
                step();
                assert_int_equal(write(fd, &byte, 1), 1);
        }
        _exit(EXIT_SUCCESS);
}

struct actor actor_start(void (*prepare)(void), void (*step)(void))
{
        CLEANUP(close) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        struct timeval patience = { .tv_sec = 30 };
        socklen_t size = sizeof(address);
        struct actor actor;

        assert_return_code(bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)), errno);
        assert_return_code(getsockname(listener, (struct sockaddr *)&address, &size), errno);
        assert_return_code(listen(listener, 1), errno);
        setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));

        if (fork() == 0)
                actor_run(&address, size, prepare, step);

        actor.fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        assert_return_code(actor.fd, errno);
        assert_int_equal(peer_identify(&actor.peer, actor.fd), 0);
        actor.pid = actor.peer.pid;
        return actor;
}

void actor_step(const struct actor *actor)
{
        char byte = 0;

        assert_int_equal(write(actor->fd, &byte, 1), 1);
        assert_return_code(read(actor->fd, &byte, 1), errno);
}

void actor_end(struct actor *actor)
{
        siginfo_t info;

        close(steal_fd(actor->fd));
        assert_return_code(waitid(P_PID, (id_t)actor->pid, &info, WEXITED | WNOWAIT), errno);
}

void become(uid_t uid)
{
        const gid_t staff = STAFF;

        assert_return_code(setgroups(1, &staff), errno);
        assert_return_code(setresgid(uid, uid, uid), errno);
        assert_return_code(setresuid(uid, uid, uid), errno);
        assert_return_code(prctl(PR_SET_DUMPABLE, 1UL), errno);
}

void become_alice(void)
{
        become(ALICE);
}

void become_bob(void)
{
        become(BOB);
}

void become_capable(uid_t uid, uint64_t capabilities)
{
        assert_return_code(prctl(PR_SET_KEEPCAPS, 1UL), errno);
        become(uid);
        assert_int_equal(capabilities_keep(capabilities), 0);
}

void enter_pid_namespace(void)
{
        int status;

        assert_return_code(unshare(CLONE_NEWPID), errno);
        if (fork() == 0)
                return;
        wait(&status);
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

static void *idle(void *argument)
{
        pause();
        return NULL;
}

void thread_start_idle(void)
{
        pthread_t thread;

        prctl(PR_SET_NAME, "a) b\n(c");
        assert_int_equal(pthread_create(&thread, NULL, idle, NULL), 0);
}

struct priv *priv_start(void)
{
        struct error err = { 0 };
        struct priv *priv = NULL;

        if (priv_new(&priv, &err) < 0)
                fail_msg("%s", err.message);
        return priv;
}

void isolated_run(void (*test)(void), bool needs_root)
{
        uint64_t held = 0;
        int status;

        assert_int_equal(capabilities_get(&held), 0);
        if (needs_root && (getuid() != 0 || (held & HELPER_CAPABILITIES) != HELPER_CAPABILITIES)) {
                print_message("It takes root, with its capabilities.\n");
                skip();
        }

        fflush(NULL);
        pid_t pid = fork();
        if (pid == 0) {
                setenv("CMOCKA_TEST_ABORT", "1", true);
                test();
                _exit(EXIT_SUCCESS);
        }
        assert_int_equal(waitpid(pid, &status, 0), pid);
        assert_int_equal(status, 0);
}
