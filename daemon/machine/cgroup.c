#include "daemon/machine/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

DEFINE_CLEANUP(FILE, fclose)
DEFINE_CLEANUP(DIR, closedir)

/* -ENODEV: there is no v2 mount. */
static int hierarchy_open(struct kernel *kernel)
{
        CLEANUP(close) int fd = kernel->file_open(kernel, "/proc/self/mounts");
        char strings[2 * PATH_MAX];
        struct mntent mount;

        if (fd < 0)
                return fd;
        CLEANUP(fclose) FILE *mounts = fdopen(fd, "r");
        if (!mounts)
                return -errno;
        steal_fd(fd);

        while (getmntent_r(mounts, &mount, strings, sizeof(strings)))
                if (string_equal(mount.mnt_type, "cgroup2"))
                        return kernel->file_open(kernel, mount.mnt_dir);
        return -ENODEV;
}

static int directory_open(int parent_fd, const char *path)
{
        int fd = openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        if (fd < 0)
                return errno == ENOTDIR || errno == ENAMETOOLONG ? -ENOENT : -errno;
        return fd;
}

/* systemd puts '_' before a name that the kernel might use for a file. */
static bool directory_is_unit(const char *directory, const char *unit)
{
        size_t length = strlen(unit);

        directory += directory[0] == '_';
        return strncmp(directory, unit, length) == 0 &&
               (!directory[length] || string_equal(directory + length, ".service"));
}

/* Only slices hold the system's units. What lies below any other unit is that unit's own affair. */
static int unit_open(int slice_fd, const char *unit)
{
        CLEANUP(close) int fd = directory_open(slice_fd, ".");
        if (fd < 0)
                return fd;
        CLEANUP(closedir) DIR *slice = fdopendir(fd);
        if (!slice)
                return -errno;
        steal_fd(fd);

        for (const struct dirent *entry; (entry = readdir(slice));) {
                const char *suffix = strrchr(entry->d_name, '.');

                if (entry->d_type != DT_DIR || !suffix)
                        continue;
                if (directory_is_unit(entry->d_name, unit))
                        return directory_open(slice_fd, entry->d_name);
                if (!string_equal(suffix, ".slice"))
                        continue;

                CLEANUP(close) int inner = directory_open(slice_fd, entry->d_name);
                int r = inner < 0 ? inner : unit_open(inner, unit);
                if (r != -ENOENT && r != -EACCES)
                        return r;
        }
        return -ENOENT;
}

static bool path_climbs(const char *path)
{
        for (const char *at = path; (at = strstr(at, "..")); at++)
                if ((at == path || at[-1] == '/') && (at[2] == '\0' || at[2] == '/'))
                        return true;
        return false;
}

static int explain_failure(int negative_errno, const char *name, struct error *err)
{
        switch (negative_errno) {
        case -ENODEV:
                error_hint(err, "pmud does not count in version 1 cgroups.");
                return error_set(err, ERROR_UNSUPPORTED, "no cgroup2 file system is mounted");
        case -ENOENT:
                error_hint(err, "Give a path as in the '0::' line of /proc/PID/cgroup, or the name "
                                "of a running unit. 'systemd-cgls' lists both.");
                return error_set(err, ERROR_NOT_FOUND, "there is no cgroup '%s'", name);
        case -EACCES:
                error_hint(err, "Its directory must be readable by the user that pmud runs as.");
                return error_set(err, ERROR_DENIED, "pmud may not open cgroup '%s'", name);
        case -EMFILE:
        case -ENFILE:
                error_hint(err, "Stop other sessions, or raise pmud's LimitNOFILE.");
                return error_set(err, ERROR_LIMIT, "cannot open cgroup '%s': out of descriptors",
                                 name);
        default:
                return error_set(err, ERROR_INTERNAL, "cannot open cgroup '%s': %s", name,
                                 strerror(-negative_errno));
        }
}

int cgroup_open(struct kernel *kernel, const char *name, struct error *err)
{
        const char *path = name + strspn(name, "/");

        if (!name[0] || path_climbs(name)) {
                error_hint(err, "Give a path without '..', such as 'system.slice/cron.service', "
                                "or '/' for the root.");
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' is no cgroup name", name);
        }

        CLEANUP(close) int root = hierarchy_open(kernel);
        int fd = root < 0 ? root : directory_open(root, path[0] ? path : ".");
        if (fd == -ENOENT && root >= 0 && !strchr(name, '/'))
                fd = unit_open(root, name);
        return fd < 0 ? explain_failure(fd, name, err) : fd;
}

bool cgroup_is_removed(int fd)
{
        struct stat file;

        return fstatat(fd, "cgroup.procs", &file, 0) < 0 && errno == ENOENT;
}
