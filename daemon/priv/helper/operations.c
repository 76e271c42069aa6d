#include "daemon/priv/helper/operations.h"

#include <fcntl.h>

#include "daemon/model/stack_copy.h"

static int check_task(const struct executor *executor, const struct priv_call *call)
{
        return call->request->pid > 0 ? 0 : -EBADMSG;
}

static int check_caller(const struct executor *executor, const struct priv_call *call)
{
        return call->request->caller.pid > 0 ? check_task(executor, call) : -EBADMSG;
}

static int check_inner_id(const struct executor *executor, const struct priv_call *call)
{
        return call->request->inner_id > 0 ? check_task(executor, call) : -EBADMSG;
}

static bool path_is_terminated(const struct priv_request *request)
{
        return memchr(request->file.path, '\0', sizeof(request->file.path));
}

static int check_file(const struct executor *executor, const struct priv_call *call)
{
        const struct priv_request *request = call->request;

        if (call->n_fds != 1 || request->file.walker.n_groups > TASK_MAX_GROUPS ||
            request->file.build_id_size > REQUEST_MAX_BUILD_ID_BYTES ||
            !path_is_terminated(request))
                return -EBADMSG;
        return 0;
}

static int check_tracing(const struct executor *executor, const struct priv_call *call)
{
        if (!path_is_terminated(call->request))
                return -EBADMSG;
        return tracing_path_is_allowed(call->request->file.path) ? 0 : -EOPNOTSUPP;
}

static int check_event(const struct executor *executor, const struct priv_call *call)
{
        if (executor->forbids_stack_copies &&
            call->request->event.attr.sample_type & STACK_COPY_SAMPLE_TYPES)
                return STACK_COPY_FORBIDDEN;
        return perf_request_check(call, executor->probe_types, ARRAY_SIZE(executor->probe_types));
}

static int check_filter(const struct executor *executor, const struct priv_call *call)
{
        const struct priv_request *request = call->request;

        return call->n_fds == 1 && memchr(request->filter, '\0', sizeof(request->filter))
                       ? 0
                       : -EBADMSG;
}

static int forbid_stack_copies(struct executor *executor, const struct priv_call *call)
{
        executor->forbids_stack_copies = true;
        return 0;
}

static int open_tracing(struct executor *executor, const struct priv_call *call)
{
        if (executor->tracing_fd < 0) {
                int fd = tracing_open_root();
                if (fd < 0)
                        return fd;
                executor->tracing_fd = fd;
        }
        return procfs_open(executor->tracing_fd, O_NOFOLLOW, "%s", call->request->file.path);
}

static int read_command(struct executor *executor, const struct priv_call *call)
{
        CLEANUP(close) int fd = procfs_open(AT_FDCWD, 0, "/proc/%d/cmdline", call->request->pid);
        char text[LIMIT_COMMAND_BYTES];

        if (fd < 0)
                return fd;

        ssize_t size = read(fd, text, sizeof(text));
        if (size < 0)
                return -errno;
        buffer_add(call->data, text, (size_t)size);
        return 0;
}

static int open_maps(struct executor *executor, const struct priv_call *call)
{
        return procfs_open(AT_FDCWD, 0, "/proc/%d/maps", call->request->pid);
}

static int open_root(struct executor *executor, const struct priv_call *call)
{
        return procfs_open(AT_FDCWD, O_PATH, "/proc/%d/root", call->request->pid);
}

static int open_tmp(struct executor *executor, const struct priv_call *call)
{
        return walk_open(call->fds[0], "/tmp", &call->request->file.walker);
}

static int open_kallsyms(struct executor *executor, const struct priv_call *call)
{
        /* The unit's ProtectKernelTunables= covers our own with an empty file. */
        int fd = procfs_open(AT_FDCWD, 0, "/proc/1/root/proc/kallsyms");

        return fd >= 0 ? fd : procfs_open(AT_FDCWD, 0, "/proc/kallsyms");
}

static const struct {
        enum channel_kind channel;
        bool gives_descriptor;
        /* NULL if it takes no argument. */
        int (*check)(const struct executor *executor, const struct priv_call *call);
        operation_runner *run;
} operations[N_OPERATIONS] = {
        [OPERATION_OPEN_EVENT] = { CHANNEL_EVENTS, true, check_event, perf_request_open },
        [OPERATION_OPEN_TRACING] = { CHANNEL_EVENTS, true, check_tracing, open_tracing },
        [OPERATION_COMPARE_USERS] = { CHANNEL_EVENTS, false, check_caller,
                                      namespaces_compare_users },
        [OPERATION_TRANSLATE_ID] = { CHANNEL_SCANS, false, check_inner_id,
                                     namespaces_translate_id },
        [OPERATION_LIST_OUTSIDERS] = { CHANNEL_SCANS, false, NULL, outsiders_scan },
        [OPERATION_READ_COMMAND] = { CHANNEL_FILES, false, check_task, read_command },
        [OPERATION_OPEN_MAPS] = { CHANNEL_FILES, true, check_task, open_maps },
        [OPERATION_OPEN_ROOT] = { CHANNEL_FILES, true, check_task, open_root },
        [OPERATION_OPEN_OBJECT] = { CHANNEL_FILES, true, check_file, object_open_mapped },
        [OPERATION_OPEN_DEBUG_FILE] = { CHANNEL_FILES, true, check_file, object_open_debug_file },
        [OPERATION_OPEN_TMP] = { CHANNEL_FILES, true, check_file, open_tmp },
        [OPERATION_OPEN_PERF_MAP] = { CHANNEL_FILES, true, check_file, object_open_perf_map },
        [OPERATION_OPEN_KALLSYMS] = { CHANNEL_FILES, true, NULL, open_kallsyms },
        [OPERATION_SET_FILTER] = { CHANNEL_EVENTS, false, check_filter, perf_event_set_filter },
        [OPERATION_FORBID_STACK_COPIES] = { CHANNEL_EVENTS, false, NULL, forbid_stack_copies },
};

enum channel_kind operation_channel(enum operation operation)
{
        return operations[operation].channel;
}

bool operation_gives_descriptor(uint32_t operation)
{
        return operation < N_OPERATIONS && operations[operation].gives_descriptor;
}

void executor_init(struct executor *executor, enum channel_kind channel, pid_t daemon_pid)
{
        *executor = (struct executor){
                .channel = channel,
                .daemon_pid = daemon_pid,
                .probe_types = { -1, -1 },
                .tracing_fd = -1,
        };
        if (channel == operation_channel(OPERATION_OPEN_EVENT)) {
                executor->probe_types[0] = event_source_type("kprobe");
                executor->probe_types[1] = event_source_type("uprobe");
        }
}

void executor_clear(struct executor *executor)
{
        close_cleanup(&executor->tracing_fd);
        executor->tracing_fd = -1;
}

int executor_check(const struct executor *executor, const struct priv_call *call)
{
        uint32_t operation = call->request->operation;

        if (operation >= N_OPERATIONS || operations[operation].channel != executor->channel)
                return -EBADMSG;
        return operations[operation].check ? operations[operation].check(executor, call) : 0;
}

int executor_run(struct executor *executor, const struct priv_call *call)
{
        int r = executor_check(executor, call);
        if (r < 0)
                return r;

        r = operations[call->request->operation].run(executor, call);
        return call->data && call->data->failed ? -ENOMEM : r;
}
