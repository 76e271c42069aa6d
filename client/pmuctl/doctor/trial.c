#include "client/pmuctl/doctor/doctor.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/pmuctl/base/session_id.h"

struct worker {
        pid_t pid;
        /* A byte sets it to work, and a byte comes back. It exits when this is closed. */
        int fd;
};

/* A sanitizer's bookkeeping would take page faults of its own. */
__attribute__((no_sanitize_address)) static void touch_pages(volatile char *pages, size_t page_size)
{
        for (size_t i = 0; i < TRIAL_PAGE_FAULTS; i++)
                pages[i * page_size] = 1;
}

static void run_loop(void)
{
        uint64_t n_turns = TRIAL_INSTRUCTIONS / 2;

#if defined(__x86_64__)
        __asm__ volatile("1: dec %0; jnz 1b" : "+r"(n_turns) : : "cc");
#elif defined(__aarch64__)
        __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(n_turns) : : "cc");
#else
        while (n_turns-- > 0)
                __asm__ volatile("");
#endif
}

static bool send_byte(int fd)
{
        return send(fd, "", 1, MSG_NOSIGNAL) == 1;
}

static bool receive_byte(int fd)
{
        char byte;

        return TEMP_FAILURE_RETRY(read(fd, &byte, 1)) == 1;
}

static _Noreturn void worker_main(int fd, enum trial_work work)
{
        size_t page_size = (size_t)sysconf(_SC_PAGESIZE), size = TRIAL_PAGE_FAULTS * page_size;
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (pages == MAP_FAILED)
                _exit(EXIT_FAILURE);
        /* This fails only on a kernel that has no huge pages to avoid. */
        (void)madvise(pages, size, MADV_NOHUGEPAGE);

        while (send_byte(fd) && receive_byte(fd)) {
                if (work == TRIAL_TOUCH_PAGES)
                        touch_pages(pages, page_size);
                else
                        run_loop();
        }
        _exit(EXIT_SUCCESS);
}

static int worker_await(const struct worker *worker, struct error *err)
{
        return receive_byte(worker->fd) ? 0 : error_set(err, ERROR_INTERNAL, "the workload died");
}

static int worker_start(struct worker *worker, enum trial_work work, struct error *err)
{
        int pair[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
                return error_set(err, ERROR_INTERNAL, "cannot start the workload: %m");

        CLEANUP(close) int theirs = pair[1];
        *worker = (struct worker){ fork(), pair[0] };
        if (worker->pid < 0)
                return error_set(err, ERROR_INTERNAL, "cannot start the workload: %m");
        if (worker->pid == 0) {
                close(worker->fd);
                worker_main(theirs, work);
        }

        close(steal_fd(theirs));
        return worker_await(worker, err);
}

static void worker_end_cleanup(const struct worker *worker)
{
        close_cleanup(&worker->fd);
        if (worker->pid > 0)
                waitpid(worker->pid, NULL, 0);
}

static int stage(struct cli *cli, pid_t pid, const char *events, struct rpc_session_stage **ret,
                 struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        struct rpc_config *config = field_object(params, config);

        field_append(config, events, (void *)json_new_text(events));
        field_set_number(field_object(config, target), pid, (uint64_t)pid);
        field_set_flag(config, attached, true);
        field_set_text(config, name, "pmuctl doctor");
        return cli_call(cli, RPC(session.stage, params, ret), err);
}

int trial_run(struct cli *cli, enum trial_work work, const char *events, struct rpc_result **ret,
              struct error *err)
{
        CLEANUP(worker_end) struct worker worker = { .fd = -1 };
        CLEANUP_JSON struct rpc_session_stage *staged = NULL;
        struct error ignored;

        int r = worker_start(&worker, work, err);
        if (r == 0)
                r = stage(cli, worker.pid, events, &staged, err);
        if (r < 0)
                return r;

        uint64_t session = field_number(staged, session);
        r = run_call(cli, session, 0, RPC(session.start, NULL, NULL), err);
        if (r == 0) {
                send_byte(worker.fd);
                r = worker_await(&worker, err);
        }
        if (r == 0)
                r = run_call(cli, session, 0, RPC(session.stop, NULL, ret), err);
        if (r != -ETIMEDOUT)
                run_call(cli, session, 0, RPC(session.delete, NULL, NULL), &ignored);
        return r;
}
