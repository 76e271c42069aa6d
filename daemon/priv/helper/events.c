#include "daemon/priv/helper/operations.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "daemon/model/stack_copy.h"

/* Raw tracepoint records, data addresses and the kernel's registers would show more than code. */
#define ALLOWED_SAMPLE_TYPES                                                                       \
        (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_READ |                  \
         PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |           \
         PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_IDENTIFIER |               \
         PERF_SAMPLE_CGROUP)

int64_t event_source_type(const char *name)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        if (procfs_read(&text, AT_FDCWD, "/sys/bus/event_source/devices/%s/type", name) < 0)
                return -1;
        return strtoll(text.data, NULL, 10);
}

static struct perf_event_attr allowed_flags(void)
{
        return (struct perf_event_attr){
                .disabled = 1,
                .inherit = 1,
                .pinned = 1,
                .exclusive = 1,
                .exclude_user = 1,
                .exclude_kernel = 1,
                .exclude_hv = 1,
                .exclude_idle = 1,
                .mmap = 1,
                .comm = 1,
                .freq = 1,
                .inherit_stat = 1,
                .enable_on_exec = 1,
                .task = 1,
                .watermark = 1,
                .precise_ip = 3,
                .sample_id_all = 1,
                .exclude_host = 1,
                .exclude_guest = 1,
                .exclude_callchain_kernel = 1,
                .exclude_callchain_user = 1,
                .mmap2 = 1,
                .comm_exec = 1,
                .use_clockid = 1,
                .context_switch = 1,
                .ksymbol = 1,
                .cgroup = 1,
                .build_id = 1,
                .inherit_thread = 1,
                .remove_on_exec = 1,
        };
}

/* Compares against a mask, so that whatever a later kernel adds is refused until it is listed. */
static bool attr_is_allowed(const struct perf_event_attr *attr)
{
        struct perf_event_attr mask = allowed_flags();

        mask.type = mask.size = mask.wakeup_events = mask.bp_type = UINT32_MAX;
        mask.config = mask.config1 = mask.config2 = UINT64_MAX;
        mask.sample_period = mask.read_format = mask.branch_sample_type = UINT64_MAX;
        mask.sample_type = ALLOWED_SAMPLE_TYPES | STACK_COPY_SAMPLE_TYPES;
        mask.sample_regs_user = STACK_COPY_REGISTERS;
        mask.sample_stack_user = UINT16_MAX;
        mask.sample_max_stack = UINT16_MAX;
        mask.clockid = -1;

        const uint8_t *asked = (const uint8_t *)attr;
        const uint8_t *allowed = (const uint8_t *)&mask;
        for (size_t i = 0; i < sizeof(mask); i++)
                if (asked[i] & ~allowed[i])
                        return false;
        return true;
}

int perf_request_check(const struct priv_call *call, const int64_t *refused_types,
                       size_t n_refused_types)
{
        const struct priv_request *request = call->request;

        if (request->event.has_group > 1 || request->event.has_cgroup > 1 ||
            call->n_fds != (size_t)request->event.has_group + request->event.has_cgroup)
                return -EBADMSG;
        if (request->event.attr.size != sizeof(request->event.attr))
                return -EBADMSG;
        if (request->event.cpu < -1 || request->event.cpu >= LIMIT_CPUS)
                return -EBADMSG;
        if (request->pid != -1 && (request->pid <= 0 || request->event.has_cgroup))
                return -EBADMSG;

        /* A probe's config1 points into the opener's memory, and a probe rewrites code. */
        for (size_t i = 0; i < n_refused_types; i++)
                if (request->event.attr.type == refused_types[i])
                        return -EOPNOTSUPP;
        return attr_is_allowed(&request->event.attr) ? 0 : -EOPNOTSUPP;
}

int perf_request_open(struct executor *executor, const struct priv_call *call)
{
        const struct priv_request *request = call->request;
        /* The kernel may write to it. */
        struct perf_event_attr attr = request->event.attr;
        int group_fd = request->event.has_group ? call->fds[0] : -1;
        unsigned long flags = PERF_FLAG_FD_CLOEXEC;
        int target = request->pid;

        if (request->event.has_cgroup) {
                target = call->fds[call->n_fds - 1];
                flags |= PERF_FLAG_PID_CGROUP;
        }

        long fd = syscall(SYS_perf_event_open, &attr, target, request->event.cpu, group_fd, flags);
        return fd < 0 ? -errno : (int)fd;
}

int perf_event_set_filter(struct executor *executor, const struct priv_call *call)
{
        int fd = call->fds[0];
        char path[32], kind[32] = "";

        /* To any other file, the same number could be another request. */
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        if (readlink(path, kind, sizeof(kind) - 1) < 0 ||
            !string_equal(kind, "anon_inode:[perf_event]"))
                return -EBADF;
        return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, call->request->filter) < 0 ? -errno : 0;
}
