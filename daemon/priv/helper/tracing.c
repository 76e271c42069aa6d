#include "daemon/priv/helper/operations.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

bool tracing_path_is_allowed(const char *path)
{
        static const char *const patterns[] = {
                "available_events", "events",        "events/*",
                "events/*/*",       "events/*/*/id", "events/*/*/format",
        };

        /* With FNM_PERIOD no wildcard matches "..". */
        for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
                if (fnmatch(patterns[i], path, FNM_PATHNAME | FNM_PERIOD) == 0)
                        return true;
        return false;
}

static int mount_detached(void)
{
        CLEANUP(close) int context = fsopen("tracefs", FSOPEN_CLOEXEC);

        if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
                return -errno;

        int fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
        return fd < 0 ? -errno : fd;
}

int tracing_open_root(void)
{
        CLEANUP(close) int fd = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct statfs system;

        if (fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == TRACEFS_MAGIC)
                return steal_fd(fd);

        /* To the caller, a tracefs that cannot be mounted is one that is not there. */
        int r = mount_detached();
        return r == -EPERM || r == -ENODEV || r == -ENOSYS ? -ENOENT : r;
}
