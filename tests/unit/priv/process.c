#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "daemon/priv/capabilities.h"
#include "daemon/priv/process.h"
#include "tests/unit/priv/actor.h"

static struct process *find(struct priv *priv, const struct actor *caller, pid_t id, bool is_thread)
{
        struct process *process = NULL;
        struct error err = { 0 };

        if (process_find(&process, priv, &caller->peer, id, is_thread, &err) < 0)
                fail_msg("%s", err.message);
        return process;
}

/* What the caller is told when it asks to measure that id: nothing, if it may. */
static struct error verdict(struct priv *priv, const struct actor *caller, pid_t id, bool is_thread)
{
        CLEANUP(process_free) struct process *process = NULL;
        struct error err = { 0 };

        if (process_find(&process, priv, &caller->peer, id, is_thread, &err) == 0)
                process_check_owner(process, priv, &caller->peer, &err);
        return err;
}

static struct error verdict_on(void (*prepare_caller)(void), void (*prepare_target)(void))
{
        struct actor caller = actor_start(prepare_caller, NULL);
        struct actor target = actor_start(prepare_target, NULL);

        return verdict(priv_start(), &caller, target.pid, false);
}

static void assert_denied(struct error err, const char *why)
{
        assert_contains(err.message, why);
        assert_int_equal(err.kind, ERROR_DENIED);
}

static pid_t second_thread(const struct process *process)
{
        pid_t *tids = NULL;
        size_t n_tids = 0;

        assert_int_equal(process_threads(process, &tids, &n_tids), 0);
        assert_int_equal(n_tids, 2);
        return tids[tids[0] == process->identity.pid];
}

static void alice_with_thread(void)
{
        become_alice();
        thread_start_idle();
}

static void alice_undumpable(void)
{
        become_alice();
        prctl(PR_SET_DUMPABLE, 0UL);
}

static void alice_capable(void)
{
        become_capable(ALICE, CAPABILITY(CAP_NET_RAW));
}

static void alice_with_saved_root(void)
{
        assert_return_code(setresgid(ALICE, ALICE, ALICE), errno);
        assert_return_code(setresuid(ALICE, ALICE, 0), errno);
        prctl(PR_SET_DUMPABLE, 1UL);
}

static void alice_with_bobs_gid(void)
{
        assert_return_code(setresgid(ALICE, ALICE, BOB), errno);
        assert_return_code(setresuid(ALICE, ALICE, ALICE), errno);
        prctl(PR_SET_DUMPABLE, 1UL);
}

static void alice_with_capable_thread(void)
{
        alice_capable();
        thread_start_idle();
        assert_int_equal(capabilities_keep(0), 0);
}

static void alice_in_user_namespace(void)
{
        become_alice();
        assert_return_code(unshare(CLONE_NEWUSER), errno);
}

static void alice_in_pid_namespace(void)
{
        enter_pid_namespace();
        alice_with_thread();
}

ROOT_TEST(peer_has_the_callers_ids_and_groups)
{
        struct actor alice = actor_start(become_alice, NULL);
        struct peer copy;

        assert_int_equal(peer_copy(&copy, &alice.peer), 0);
        peer_clear(&alice.peer);
        assert_int_equal(copy.uid, ALICE);
        assert_int_equal(copy.n_groups, 2);
        assert_memory_equal(copy.groups, ((gid_t[]){ ALICE, STAFF }), 2 * sizeof(gid_t));
        assert_true(peer_is_present(&copy));
}

TEST(process_comes_with_its_lineage_and_command)
{
        struct actor actor = actor_start(NULL, NULL);
        const struct process *process = find(priv_start(), &actor, 0, false);

        assert_int_equal(process->identity.pid, actor.pid);
        assert_memory_equal(process->lineage, ((pid_t[]){ actor.pid, getpid(), getppid() }),
                            3 * sizeof(pid_t));
        assert_string_equal(process->command, program_invocation_name);
}

ROOT_TEST(own_process_is_allowed)
{
        assert_string_equal(verdict_on(become_alice, alice_with_thread).message, "");
}

ROOT_TEST(anothers_process_is_denied)
{
        assert_denied(verdict_on(become_alice, become_bob), "is not yours");
}

ROOT_TEST(saved_uid_of_another_is_denied)
{
        assert_denied(verdict_on(become_alice, alice_with_saved_root), "is not yours");
}

ROOT_TEST(saved_gid_of_another_is_denied)
{
        assert_denied(verdict_on(become_alice, alice_with_bobs_gid), "is not yours");
}

ROOT_TEST(undumpable_process_is_denied)
{
        assert_denied(verdict_on(become_alice, alice_undumpable), "not dumpable");
}

ROOT_TEST(capability_in_any_thread_is_denied)
{
        assert_denied(verdict_on(become_alice, alice_with_capable_thread), "capabilities");
}

ROOT_TEST(capability_that_the_caller_shares_is_allowed)
{
        assert_string_equal(verdict_on(alice_capable, alice_capable).message, "");
}

ROOT_TEST(callers_user_namespace_lends_it_no_capability)
{
        assert_denied(verdict_on(alice_in_user_namespace, alice_capable), "capabilities");
}

ROOT_TEST(own_rootless_container_is_allowed)
{
        assert_string_equal(verdict_on(become_alice, alice_in_user_namespace).message, "");
}

ROOT_TEST(ids_are_those_of_the_callers_namespace)
{
        struct actor neighbour = actor_start(alice_in_pid_namespace, NULL);
        struct actor caller = actor_start(alice_in_pid_namespace, NULL);
        struct actor outside = actor_start(become_alice, NULL);
        struct priv *priv = priv_start();
        struct thread_label label;

        assert_int_equal(find(priv, &neighbour, 1, false)->identity.pid, neighbour.pid);
        assert_int_equal(find(priv, &caller, 1, false)->identity.pid, caller.pid);
        assert_int_equal(verdict(priv, &caller, outside.pid, false).kind, ERROR_NOT_FOUND);

        const struct process *thread = find(priv, &caller, 2, true);
        assert_int_equal(thread->identity.tid, second_thread(thread));
        assert_int_equal(process_thread_label(thread, thread->identity.tid, &label), 0);
        assert_int_equal(label.inner_tid, 2);
        assert_string_equal(label.name, "a) b\n(c");
}

ROOT_TEST(only_the_owner_learns_that_an_id_is_a_thread_or_a_zombie)
{
        struct actor alice = actor_start(alice_with_thread, NULL);
        struct actor zombie = actor_start(become_alice, NULL);
        struct actor bob = actor_start(become_bob, NULL);
        struct priv *priv = priv_start();
        pid_t tid = second_thread(find(priv, &alice, 0, false));

        actor_end(&zombie);
        assert_contains(verdict(priv, &alice, tid, false).message, "is a thread");
        assert_contains(verdict(priv, &alice, zombie.pid, false).message, "zombie");
        assert_contains(verdict(priv, &bob, tid, false).message, "there is no process");
        assert_contains(verdict(priv, &bob, zombie.pid, false).message, "there is no process");
        assert_int_equal(verdict(priv, &alice, 0, true).kind, ERROR_INVALID_PARAMS);
        assert_int_equal(verdict(priv, &alice, -1, false).kind, ERROR_INVALID_PARAMS);
}

/* Returns in a child. Once that has exited, another one takes its pid. */
static void fork_twins(void)
{
        pid_t first = fork();
        if (first == 0)
                return;
        waitpid(first, NULL, 0);

        /* Before Linux 6.9 a birth is known only to the clock tick. */
        usleep(20000);
        int last_pid = open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);
        assert_true(dprintf(last_pid, "%d", first - 1) > 0);
        assert_int_equal(fork() ?: first, first);
        pause();
}

ROOT_TEST(reused_pid_stands_in_for_neither_target_nor_caller)
{
        struct process *again = NULL;
        struct error err = { 0 };

        enter_pid_namespace();
        assert_return_code(unshare(CLONE_NEWNS), errno);
        assert_return_code(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL), errno);
        assert_return_code(mount("proc", "/proc", "proc", 0, NULL), errno);

        struct actor first = actor_start(fork_twins, NULL);
        struct priv *priv = priv_start();
        const struct process *staged = find(priv, &first, 0, false);
        assert_int_equal(process_refind(&again, priv, &staged->identity, &err), 0);

        close(first.fd);
        assert_true(pidfd_wait(staged->pidfd, 30000));
        for (int i = 0; process_find(&again, priv, &first.peer, first.pid, false, &err) < 0; i++) {
                assert_true(i < 30000);
                usleep(1000);
        }

        assert_true(process_has_exited(staged));
        assert_int_equal(process_check_owner(staged, priv, &first.peer, &err), -ENOENT);
        assert_int_equal(process_refind(&again, priv, &staged->identity, &err), -ENOENT);
        assert_contains(verdict(priv, &first, 0, false).message, "made this connection is gone");
}

static void exit_main_thread(void)
{
        closefrom(STDERR_FILENO + 1);
        alarm(5);
        syscall(SYS_exit, 0);
}

ROOT_TEST(process_outlives_its_main_thread)
{
        struct actor alice = actor_start(become_alice, NULL);
        struct actor target = actor_start(alice_with_thread, exit_main_thread);
        struct priv *priv = priv_start();
        const struct process *thread = find(priv, &alice, target.pid, true);

        assert_false(process_has_exited(thread));
        actor_step(&target);
        for (alarm(30); !process_has_exited(thread);)
                usleep(1000);
        assert_string_equal(verdict(priv, &alice, target.pid, false).message, "");
}

/* Leaves a nameless copy of true(1), which belongs to Bob, as standard input. */
static void program_prepare(mode_t mode)
{
        int original = open("/bin/true", O_RDONLY | O_CLOEXEC);
        CLEANUP(close) int copy = open("/var/tmp", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0);

        assert_true(sendfile(copy, original, NULL, 1 << 24) > 0);
        assert_return_code(fchown(copy, BOB, BOB), errno);
        assert_return_code(fchmod(copy, mode), errno);
        assert_return_code(dup2(procfs_open(AT_FDCWD, 0, "/proc/self/fd/%d", copy), STDIN_FILENO),
                           errno);
}

static void program_run(void)
{
        execl("/proc/self/fd/0", "true", NULL);
        fail();
}

static void program_run_as_alice(void)
{
        become_alice();
        program_run();
}

static void program_run_in_user_namespace(void)
{
        assert_return_code(unshare(CLONE_NEWUSER), errno);
        program_run();
}

static void hide_and_exit(void)
{
        assert_return_code(unshare(CLONE_NEWUSER), errno);
        prctl(PR_SET_DUMPABLE, 0UL);
        _exit(EXIT_SUCCESS);
}

static void borrow_uid_and_exit(void)
{
        _exit(seteuid(ALICE));
}

ROOT_TEST(zombie_shows_whether_an_exec_gave_it_privilege)
{
        const struct {
                void (*prepare)(void);
                void (*step)(void);
                mode_t mode;
                bool gained;
        } cases[] = {
                { become_alice, program_run, 04755, true },
                { become_alice, program_run, 02755, true },
                { NULL, program_run, 04755, true },
                { NULL, program_run_as_alice, 04755, true },
                { become_alice, program_run, 0755, false },
                { become_bob, program_run, 06755, false },
                { NULL, program_run, 0755, false },
                { NULL, program_run_as_alice, 0755, false },
                { NULL, borrow_uid_and_exit, 0755, false },
                { become_alice, hide_and_exit, 0755, false },
                { become_alice, program_run_in_user_namespace, 0755, false },
        };
        struct actor actors[ARRAY_SIZE(cases)];

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                program_prepare(cases[i].mode);
                actors[i] = actor_start(cases[i].prepare, cases[i].step);
        }

        struct priv *priv = priv_start();
        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                const struct process *process = find(priv, &actors[i], 0, false);

                assert_false(process_gained_privilege(process));
                actor_step(&actors[i]);
                actor_end(&actors[i]);
                if (process_gained_privilege(process) != cases[i].gained)
                        fail_msg("case %zu", i);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(peer_has_the_callers_ids_and_groups),
                cmocka_unit_test(process_comes_with_its_lineage_and_command),
                cmocka_unit_test(own_process_is_allowed),
                cmocka_unit_test(anothers_process_is_denied),
                cmocka_unit_test(saved_uid_of_another_is_denied),
                cmocka_unit_test(saved_gid_of_another_is_denied),
                cmocka_unit_test(undumpable_process_is_denied),
                cmocka_unit_test(capability_in_any_thread_is_denied),
                cmocka_unit_test(capability_that_the_caller_shares_is_allowed),
                cmocka_unit_test(callers_user_namespace_lends_it_no_capability),
                cmocka_unit_test(own_rootless_container_is_allowed),
                cmocka_unit_test(ids_are_those_of_the_callers_namespace),
                cmocka_unit_test(only_the_owner_learns_that_an_id_is_a_thread_or_a_zombie),
                cmocka_unit_test(reused_pid_stands_in_for_neither_target_nor_caller),
                cmocka_unit_test(process_outlives_its_main_thread),
                cmocka_unit_test(zombie_shows_whether_an_exec_gave_it_privilege),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
