#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

#include "daemon/machine/sysfs.h"

#define SYSFS "/sys"

static int offline_event_open(struct kernel *kernel, const struct perf_event_attr *attr,
                              struct place place, int group_fd)
{
        return -ENOSYS;
}

static int first_cpu_open(void)
{
        CLEANUP(close) int fd = memfd_create("cpus", MFD_CLOEXEC);

        return fd < 0 || pwrite(fd, "0", 1, 0) < 0 ? -errno : steal_fd(fd);
}

static int offline_file_open(struct kernel *kernel, const char *path)
{
        const struct offline_kernel *offline = CONTAINER_OF(kernel, struct offline_kernel, kernel);
        bool is_sysfs = strncmp(path, SYSFS "/", strlen(SYSFS "/")) == 0;
        char moved[PATH_MAX];

        snprintf(moved, sizeof(moved), "%s%s", offline->sysfs,
                 is_sysfs ? path + strlen(SYSFS) : "");
        int fd = open(is_sysfs ? moved : path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (fd >= 0)
                return fd;
        if (errno == ENOENT &&
            (string_equal(path, SYSFS_CPUS "/present") || string_equal(path, SYSFS_CPUS "/online")))
                return first_cpu_open();
        return -errno;
}

struct offline_kernel offline_kernel_at(const char *sysfs)
{
        return (struct offline_kernel){
                .kernel = { .event_open = offline_event_open, .file_open = offline_file_open },
                .sysfs = sysfs,
        };
}
