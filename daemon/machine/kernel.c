#include "daemon/machine/kernel.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "daemon/priv/priv.h"
#include "daemon/priv/request.h"

#define TRACING_PREFIX "/sys/kernel/tracing/"

struct running_kernel {
        struct kernel kernel;
        struct priv *priv;
};

static struct priv *kernel_priv(struct kernel *kernel)
{
        return CONTAINER_OF(kernel, struct running_kernel, kernel)->priv;
}

static int running_event_open(struct kernel *kernel, const struct perf_event_attr *attr,
                              struct place place, int group_fd)
{
        struct priv_request request = {
                .operation = OPERATION_OPEN_EVENT,
                /* To the helper, 0 would mean the helper. */
                .pid = place.tid ?: gettid(),
                .event = { .attr = *attr, .cpu = place.cpu },
        };
        int fds[REQUEST_MAX_DESCRIPTORS];
        struct priv_call call = { .request = &request, .fds = fds };

        request.event.attr.size = sizeof(*attr);
        if (group_fd >= 0) {
                request.event.has_group = true;
                fds[call.n_fds++] = group_fd;
        }
        if (place.cgroup_fd >= 0) {
                request.event.has_cgroup = true;
                fds[call.n_fds++] = place.cgroup_fd;
        }
        return priv_call(kernel_priv(kernel), &call);
}

static void running_event_close(struct kernel *kernel, int fd)
{
        close(fd);
}

static ssize_t running_event_read(struct kernel *kernel, int fd, void *data, size_t size)
{
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, data, size));

        return n < 0 ? -errno : n;
}

static int filter_set(struct kernel *kernel, int fd, const char *filter)
{
        struct priv_request request = { .operation = OPERATION_SET_FILTER };

        if (!memccpy(request.filter, filter, '\0', sizeof(request.filter)))
                return -E2BIG;
        return priv_call(kernel_priv(kernel), &(struct priv_call){ &request, &fd, 1 });
}

static int running_event_control(struct kernel *kernel, int fd, unsigned long request,
                                 unsigned long argument)
{
        if (request == PERF_EVENT_IOC_SET_FILTER)
                return filter_set(kernel, fd,
                                  (const char *)argument); /* NOLINT(performance-no-int-to-ptr) */

        int r = ioctl(fd, request, argument);
        return r < 0 ? -errno : r;
}

static int running_ring_map(struct kernel *kernel, int fd, size_t size,
                            struct perf_event_mmap_page **ret)
{
        /* Writable, so that the kernel heeds our tail and never overwrites unread records. */
        void *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory == MAP_FAILED)
                return -errno;

        *ret = memory;
        return 0;
}

static void running_ring_unmap(struct kernel *kernel, struct perf_event_mmap_page *control,
                               size_t size)
{
        munmap(control, getpagesize() + size);
}

static int running_ring_watch(struct kernel *kernel, int fd, int epoll_fd, uint32_t tag)
{
        /* By edge, since an event whose task has exited stays hung up while its ring goes on. */
        struct epoll_event event = { EPOLLIN | EPOLLET, { .u32 = tag } };

        return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

static int tracing_file_open(struct kernel *kernel, const char *path)
{
        struct priv_request request = { .operation = OPERATION_OPEN_TRACING };

        if (!memccpy(request.file.path, path, '\0', sizeof(request.file.path)))
                return -ENAMETOOLONG;
        return priv_call(kernel_priv(kernel), &(struct priv_call){ .request = &request });
}

static int running_file_open(struct kernel *kernel, const char *path)
{
        if (strncmp(path, TRACING_PREFIX, strlen(TRACING_PREFIX)) == 0)
                return tracing_file_open(kernel, path + strlen(TRACING_PREFIX));

        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
        return fd < 0 ? -errno : fd;
}

int kernel_new(struct kernel **ret, struct priv *priv)
{
        struct running_kernel *running = malloc(sizeof(*running));
        if (!running)
                return -ENOMEM;

        running->priv = priv;
        running->kernel = (struct kernel){
                .event_open = running_event_open,
                .event_close = running_event_close,
                .event_read = running_event_read,
                .event_control = running_event_control,
                .ring_map = running_ring_map,
                .ring_unmap = running_ring_unmap,
                .ring_watch = running_ring_watch,
                .file_open = running_file_open,
        };
        *ret = &running->kernel;
        return 0;
}
