#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "daemon/machine/cgroup.h"
#include "daemon/model/stack_copy.h"
#include "daemon/priv/channel.h"
#include "daemon/priv/helper/helper.h"
#include "daemon/priv/helper/operations.h"
#include "daemon/priv/process.h"
#include "tests/unit/priv/actor.h"

static const struct place here = { .cpu = -1, .tid = 0, .cgroup_fd = -1 };
static const struct perf_event_attr faults = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(faults),
        .config = PERF_COUNT_SW_PAGE_FAULTS,
};

static struct kernel *kernel_start(struct priv *priv)
{
        struct kernel *kernel = NULL;

        assert_int_equal(kernel_new(&kernel, priv), 0);
        return kernel;
}

static const char *status_of(pid_t pid)
{
        struct buffer text = { 0 };

        assert_int_equal(procfs_read(&text, AT_FDCWD, "/proc/%d/status", pid), 0);
        return text.data;
}

static size_t descriptors_count(pid_t pid)
{
        CLEANUP(free) int *fds = NULL;
        size_t n_fds = 0;

        assert_int_equal(procfs_list(&fds, &n_fds, AT_FDCWD, "/proc/%d/fd", pid), 0);
        return n_fds;
}

ROOT_TEST(daemon_keeps_no_capability_and_helper_keeps_five)
{
        struct priv *priv = priv_start();

        assert_contains(status_of(getpid()),
                        "CapInh:\t0000000000000000\nCapPrm:\t0000000000000000\n"
                        "CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\n"
                        "CapAmb:\t0000000000000000\nNoNewPrivs:\t1\n");
        assert_contains(status_of(priv_pid(priv)), "CapPrm:\t0000004400280004\n");
}

ROOT_TEST(daemon_cannot_reach_into_the_helper)
{
        struct priv *priv = priv_start();

        assert_int_equal(procfs_open(AT_FDCWD, 0, "/proc/%d/mem", priv_pid(priv)), -EACCES);
}

ROOT_TEST(helper_holds_no_inherited_descriptor)
{
        int fds[2];
        char byte;

        assert_return_code(pipe2(fds, O_CLOEXEC), errno);
        int high = fcntl(fds[1], F_DUPFD_CLOEXEC, 500);
        priv_start();

        close(fds[1]);
        close(high);
        alarm(30);
        assert_int_equal(read(fds[0], &byte, 1), 0);
}

ROOT_TEST(helper_outlasts_signals_meant_for_the_daemon)
{
        const int signals[] = { SIGINT, SIGQUIT, SIGTSTP, SIGHUP, SIGTERM, SIGPIPE };
        struct priv *priv = priv_start();
        struct kernel *kernel = kernel_start(priv);

        for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
                assert_return_code(kill(priv_pid(priv), signals[i]), errno);
        assert_true(kernel->event_open(kernel, &faults, here, -1) >= 0);
        assert_true(priv_is_alive(priv));
}

static void start_stopped_helper(void)
{
        struct priv *priv = priv_start();
        struct kernel *kernel = kernel_start(priv);

        assert_true(kernel->event_open(kernel, &faults, here, -1) >= 0);
        kill(priv_pid(priv), SIGSTOP);
}

ROOT_TEST(even_a_stopped_helper_dies_with_the_daemon)
{
        struct actor daemon = actor_start(start_stopped_helper, NULL);
        struct task_stat stat = { 0 };
        pid_t *pids = NULL;
        size_t n_pids = 0;

        assert_int_equal(procfs_list(&pids, &n_pids, AT_FDCWD, "/proc"), 0);
        while (stat.parent != daemon.pid) {
                assert_true(n_pids > 0);
                task_read_stat(&stat, AT_FDCWD, "/proc/%d", pids[--n_pids]);
        }

        int pidfd = pidfd_open(pids[n_pids], 0);
        actor_end(&daemon);
        assert_true(pidfd_wait(pidfd, 30000));
}

ROOT_TEST(group_opened_by_the_helper_counts_the_calling_thread)
{
        const size_t size = 1000 * (size_t)getpagesize();
        struct kernel *kernel = kernel_start(priv_start());
        struct perf_event_attr leader = faults;
        uint64_t values[3];

        char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, size, MADV_NOHUGEPAGE);
        leader.read_format = PERF_FORMAT_GROUP;
        leader.disabled = true;
        int fd = kernel->event_open(kernel, &leader, here, -1);
        assert_true(kernel->event_open(kernel, &faults, here, fd) >= 0);
        assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);

        assert_int_equal(kernel->event_control(kernel, fd, PERF_EVENT_IOC_ENABLE, 0), 0);
        for (size_t at = 0; at < size; at += (size_t)getpagesize())
                pages[at] = 1;
        assert_int_equal(kernel->event_read(kernel, fd, values, sizeof(values)), sizeof(values));
        assert_int_equal(values[0], 2);
        assert_in_range(values[2], 1000, 1200);
}

ROOT_TEST(group_opens_in_a_cgroup)
{
        struct kernel *kernel = kernel_start(priv_start());
        struct error err = { 0 };
        struct place place = { .cpu = 0, .tid = -1, .cgroup_fd = cgroup_open(kernel, "/", &err) };

        assert_string_equal(err.message, "");
        int fd = kernel->event_open(kernel, &faults, place, -1);
        assert_true(fd >= 0);
        assert_true(kernel->event_open(kernel, &faults, place, fd) >= 0);
        assert_int_equal(kernel->event_open(kernel, &faults, here, fd), -EINVAL);
}

TEST(events_that_would_read_or_disturb_a_target_are_refused)
{
        const struct perf_event_attr attrs[] = {
                { .sigtrap = 1, .remove_on_exec = 1 },
                { .sample_type = PERF_SAMPLE_REGS_USER, .sample_regs_user = UINT64_MAX },
                { .sample_type = PERF_SAMPLE_REGS_INTR },
                { .sample_type = PERF_SAMPLE_RAW },
                { .sample_type = PERF_SAMPLE_PHYS_ADDR },
                { .sample_type = PERF_SAMPLE_AUX },
                { .text_poke = 1 },
        };
        struct kernel *kernel = kernel_start(priv_start());

        for (size_t i = 0; i < ARRAY_SIZE(attrs); i++) {
                struct perf_event_attr attr = attrs[i];

                attr.type = PERF_TYPE_SOFTWARE;
                assert_int_equal(kernel->event_open(kernel, &attr, here, -1), -EOPNOTSUPP);
        }
}

ROOT_TEST(stack_copies_once_forbidden_are_refused_by_the_helper)
{
        struct priv *priv = priv_start();
        struct kernel *kernel = kernel_start(priv);
        struct perf_event_attr attr = faults;

        attr.sample_type = STACK_COPY_SAMPLE_TYPES;
        attr.sample_regs_user = STACK_COPY_REGISTERS;
        attr.sample_stack_user = STACK_COPY_MIN_BYTES;
        assert_true(kernel->event_open(kernel, &attr, here, -1) >= 0);

        assert_int_equal(priv_forbid_stack_copies(priv), 0);
        assert_int_equal(kernel->event_open(kernel, &attr, here, -1), STACK_COPY_FORBIDDEN);
        attr.sample_type = PERF_SAMPLE_REGS_USER;
        assert_int_equal(kernel->event_open(kernel, &attr, here, -1), STACK_COPY_FORBIDDEN);
        assert_true(kernel->event_open(kernel, &faults, here, -1) >= 0);
}

static void probes_are_refused(void **state)
{
        int64_t type = event_source_type("uprobe");
        struct priv_request request = { .pid = -1, .event.attr = faults };
        struct executor executor;

        if (type < 0) {
                print_message("This kernel has no uprobe PMU.\n");
                skip();
        }
        executor_init(&executor, CHANNEL_EVENTS, getpid());
        assert_int_equal(executor_check(&executor, &(struct priv_call){ &request }), 0);
        request.event.attr.type = (uint32_t)type;
        assert_int_equal(executor_check(&executor, &(struct priv_call){ &request }), -EOPNOTSUPP);
}

static void a_filter_is_set_on_nothing_but_an_event(void **state)
{
        struct priv_request request = { .operation = OPERATION_SET_FILTER, .filter = "fd == 1" };
        CLEANUP(close) int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        struct priv_call call = { &request, &fd, 1 };
        struct executor executor;

        executor_init(&executor, CHANNEL_EVENTS, getpid());
        assert_int_equal(executor_run(&executor, &call), -EBADF);
        memset(request.filter, 'x', sizeof(request.filter));
        assert_int_equal(executor_run(&executor, &call), -EBADMSG);
}

ROOT_TEST(tracefs_gives_names_and_nothing_else_and_mounts_nothing)
{
        struct kernel *kernel = kernel_start(priv_start());
        struct buffer before = { 0 };
        struct buffer after = { 0 };
        struct buffer id = { 0 };

        procfs_read(&before, AT_FDCWD, "/proc/self/mounts");
        int fd = kernel->file_open(kernel, "/sys/kernel/tracing/events/sched/sched_switch/id");
        assert_int_equal(buffer_add_file(&id, fd, 16), 0);
        assert_true(strtol(id.data, NULL, 10) > 0);
        procfs_read(&after, AT_FDCWD, "/proc/self/mounts");
        assert_string_equal(before.data, after.data);

        assert_int_equal(kernel->file_open(kernel, "/sys/kernel/tracing/events/no/such/id"),
                         -ENOENT);
        assert_int_equal(kernel->file_open(kernel, "/sys/kernel/tracing/trace"), -EOPNOTSUPP);
        assert_int_equal(kernel->file_open(kernel, "/sys/kernel/tracing/events/../trace"),
                         -EOPNOTSUPP);
}

ROOT_TEST(dead_helper_is_noticed_and_fails_calls)
{
        struct priv *priv = priv_start();
        struct kernel *kernel = kernel_start(priv);

        kill(priv_pid(priv), SIGKILL);
        assert_true(pidfd_wait(priv_death_fd(priv), 30000));
        assert_false(priv_is_alive(priv));
        assert_int_equal(kernel->event_open(kernel, &faults, here, -1), -EPIPE);
}

static void late_reply_is_not_taken_for_the_next(void **state)
{
        struct priv_request late = { .operation = OPERATION_OPEN_MAPS, .pid = getpid() };
        struct priv_request next = { .operation = OPERATION_OPEN_MAPS, .pid = -5 };
        size_t n_fds = descriptors_count(getpid());
        struct executor executor;
        struct channel channel;

        int far = channel_open(&channel, 10);
        executor_init(&executor, CHANNEL_FILES, getpid());
        assert_int_equal(channel_call(&channel, &(struct priv_call){ &late }), -EPIPE);
        assert_int_equal(channel_call(&channel, &(struct priv_call){ &late }), -EPIPE);
        assert_int_equal(channel_serve(far, &executor), 0);

        assert_int_equal(send(far, &(int32_t){ -EDOM }, sizeof(int32_t), 0), sizeof(int32_t));
        assert_int_equal(channel_call(&channel, &(struct priv_call){ &next }), -EDOM);
        close(far);
        close(channel.fd);
        assert_int_equal(descriptors_count(getpid()), n_fds);
}

ROOT_TEST(no_room_for_a_descriptor_is_emfile_and_passes)
{
        struct kernel *kernel = kernel_start(priv_start());
        struct rlimit limit;

        getrlimit(RLIMIT_NOFILE, &limit);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max });
        int r = kernel->event_open(kernel, &faults, here, -1);
        setrlimit(RLIMIT_NOFILE, &limit);

        assert_int_equal(r, -EMFILE);
        assert_true(kernel->event_open(kernel, &faults, here, -1) >= 0);
}

static void *open_and_fail_by_turns(void *argument)
{
        struct perf_event_attr unknown = { .type = PERF_TYPE_SOFTWARE, .config = 9999 };
        struct kernel *kernel = argument;

        for (int i = 0; i < 200; i++) {
                CLEANUP(close) int fd = kernel->event_open(kernel, &faults, here, -1);

                assert_true(fd >= 0);
                assert_int_equal(kernel->event_open(kernel, &unknown, here, fd), -ENOENT);
        }
        return NULL;
}

ROOT_TEST(threads_get_their_own_answers_and_nothing_leaks)
{
        pthread_t threads[4];

        /* Too few for a leak to go unnoticed, in the helper as well. */
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 });
        struct kernel *kernel = kernel_start(priv_start());
        for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
                pthread_create(&threads[i], NULL, open_and_fail_by_turns, kernel);
        for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
                pthread_join(threads[i], NULL);
}

static void open_counter(void)
{
        assert_return_code(syscall(SYS_perf_event_open, &faults, 0, -1, -1, 0UL), errno);
}

static void open_two_counters_as_bob(void)
{
        open_counter();
        open_counter();
        become_bob();
}

static const struct outsider *outsider_of(struct priv *priv, pid_t pid)
{
        struct outsider *outsiders = NULL;
        size_t n_outsiders = 0;

        assert_int_equal(outsiders_find(priv, &outsiders, &n_outsiders), 0);
        for (size_t i = 0; i < n_outsiders; i++)
                if (outsiders[i].pid == pid)
                        return &outsiders[i];
        return NULL;
}

ROOT_TEST(outsider_is_listed_with_its_counters)
{
        struct actor actor = actor_start(open_two_counters_as_bob, NULL);
        const struct outsider *outsider = outsider_of(priv_start(), actor.pid);

        assert_non_null(outsider);
        assert_int_equal(outsider->uid, BOB);
        assert_int_equal(outsider->n_counters, 2);
        assert_contains(outsider->name, "test-");
}

ROOT_TEST(holder_of_the_daemons_own_counters_is_no_outsider)
{
        struct priv *priv = priv_start();
        struct kernel *kernel = kernel_start(priv);

        for (int i = 0; i < 20; i++)
                assert_true(kernel->event_open(kernel, &faults, here, -1) >= 0);
        pid_t keeper = fork();
        if (keeper == 0)
                _exit((int)sleep(60));

        const struct outsider *outsider = outsider_of(priv, keeper);
        kill(keeper, SIGKILL);
        assert_null(outsider);
        assert_null(outsider_of(priv, getpid()));
}

TEST(without_capabilities_operations_run_in_process)
{
        if (getuid() == 0)
                become_alice();
        struct priv *priv = priv_start();
        struct kernel *kernel = kernel_start(priv);
        struct perf_event_attr attr = faults;

        assert_int_equal(priv_pid(priv), 0);
        assert_int_equal(priv_death_fd(priv), -1);
        assert_true(priv_is_alive(priv));

        /* Whether a user may count at all depends on the machine. */
        attr.exclude_kernel = true;
        bool allowed = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0UL) >= 0;
        assert_int_equal(kernel->event_open(kernel, &attr, here, -1) >= 0, allowed);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(daemon_keeps_no_capability_and_helper_keeps_five),
                cmocka_unit_test(daemon_cannot_reach_into_the_helper),
                cmocka_unit_test(helper_holds_no_inherited_descriptor),
                cmocka_unit_test(helper_outlasts_signals_meant_for_the_daemon),
                cmocka_unit_test(even_a_stopped_helper_dies_with_the_daemon),
                cmocka_unit_test(group_opened_by_the_helper_counts_the_calling_thread),
                cmocka_unit_test(group_opens_in_a_cgroup),
                cmocka_unit_test(events_that_would_read_or_disturb_a_target_are_refused),
                cmocka_unit_test(stack_copies_once_forbidden_are_refused_by_the_helper),
                cmocka_unit_test(probes_are_refused),
                cmocka_unit_test(a_filter_is_set_on_nothing_but_an_event),
                cmocka_unit_test(tracefs_gives_names_and_nothing_else_and_mounts_nothing),
                cmocka_unit_test(dead_helper_is_noticed_and_fails_calls),
                cmocka_unit_test(late_reply_is_not_taken_for_the_next),
                cmocka_unit_test(no_room_for_a_descriptor_is_emfile_and_passes),
                cmocka_unit_test(threads_get_their_own_answers_and_nothing_leaks),
                cmocka_unit_test(outsider_is_listed_with_its_counters),
                cmocka_unit_test(holder_of_the_daemons_own_counters_is_no_outsider),
                cmocka_unit_test(without_capabilities_operations_run_in_process),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
