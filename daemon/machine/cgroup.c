#include "daemon/machine/cgroup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <mntent.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "daemon/model/config.h"
#include "daemon/priv/procfs.h"

enum {
        MAX_VISITED = 16384
};

DEFINE_CLEANUP(FILE, fclose)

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
        CLEANUP(closedir) DIR *slice = NULL;

        int fd = directory_from_fd(&slice, directory_open(slice_fd, "."));
        if (fd < 0)
                return fd;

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

const char *cgroup_pattern(const char *name)
{
        const char *pattern = name + strcspn(name, CGROUP_WILDCARDS);

        while (*pattern && pattern > name && pattern[-1] != '/')
                pattern--;
        return pattern;
}

int cgroup_open(struct kernel *kernel, const char *name, struct error *err)
{
        const char *first = name + strspn(name, "/");
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%.*s", (int)(cgroup_pattern(first) - first), first);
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

/* Its usage lags behind a task that is running, so the tasks are looked at first. */
bool cgroup_is_unused(int fd)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        return procfs_read(&text, fd, "cgroup.events") >= 0 &&
               procfs_read(&text, fd, "cpu.stat") >= 0 && text.data &&
               strstr(text.data, "populated 0\n") && strstr(text.data, "usage_usec 0\n");
}

static int search_add(struct cgroup_search *search, const char *path, uint64_t id, unsigned level)
{
        CLEANUP(free) char *copy = strdup(path);
        struct cgroup_match *match = copy ? ARRAY_APPEND(search->matches, search->n_matches) : NULL;
        if (!match)
                return -ENOMEM;

        *match = (struct cgroup_match){ steal(copy), id, level };
        return 0;
}

static int search_below(struct cgroup_search *search, const char *path, const char *pattern,
                        unsigned level);

/* The pattern is what is left of it to match. */
static int search_consider(struct cgroup_search *search, const char *parent,
                           const struct dirent *entry, const char *pattern, unsigned level)
{
        size_t length = strcspn(pattern, "/");
        const char *rest = pattern + length + strspn(pattern + length, "/");
        char path[PATH_MAX], glob[PATH_MAX];

        snprintf(glob, sizeof(glob), "%.*s", (int)length, pattern);
        if (snprintf(path, sizeof(path), "%s%s%s", parent, *parent ? "/" : "", entry->d_name) >=
            PATH_MAX)
                return 0;

        if (*pattern && fnmatch(glob, entry->d_name, FNM_NOESCAPE) != 0) {
                /* A pattern without a slash is for units, in whichever slice they are. */
                bool enters = !strchr(search->name, '/') &&
                              string_equal(strrchr(entry->d_name, '.'), ".slice");

                return enters ? search_below(search, path, pattern, 0) : 0;
        }
        if (*rest)
                return search_below(search, path, rest, 0);

        int r = search_add(search, path, entry->d_ino, level);
        return r < 0 || level + 1 == search->n_levels ? r
                                                      : search_below(search, path, "", level + 1);
}

static int search_below(struct cgroup_search *search, const char *path, const char *pattern,
                        unsigned level)
{
        CLEANUP(closedir) DIR *directory = NULL;
        int fd = directory_from_fd(&directory, directory_open(search->root_fd, *path ? path : "."));
        char link[32];
        int r = 0;

        if (fd < 0)
                return fd == -ENOENT || fd == -ENODEV || fd == -EACCES ? 0 : fd;
        snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
        if (search->inotify_fd >= 0)
                inotify_add_watch(search->inotify_fd, link, IN_CREATE | IN_DELETE);

        for (const struct dirent *entry; r >= 0 && (entry = readdir(directory));)
                if (entry->d_type == DT_DIR && !string_equal(entry->d_name, ".") &&
                    !string_equal(entry->d_name, "..") && ++search->n_visited <= MAX_VISITED)
                        r = search_consider(search, path, entry, pattern, level);
        return r;
}

static int descriptor_path(char ret[static PATH_MAX], int fd)
{
        char link[32];

        snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
        ssize_t length = readlink(link, ret, PATH_MAX - 1);
        ret[MAX(length, 0)] = '\0';
        return length < 0 ? -errno : (int)length;
}

static int match_compare(const void *left, const void *right)
{
        const struct cgroup_match *a = left, *b = right;

        return (int)a->level - (int)b->level ?: strcmp(a->path, b->path);
}

int cgroup_search_run(struct cgroup_search *search, struct kernel *kernel, struct error *err)
{
        char path[PATH_MAX];

        search->root_fd = hierarchy_open(kernel);
        CLEANUP(close) int fd = cgroup_open(kernel, search->name, err);
        if (fd < 0)
                return fd;

        /* A unit's name does not say where it is. */
        int root_length =
                search->root_fd < 0 ? search->root_fd : descriptor_path(path, search->root_fd);
        int r = root_length < 0 ? root_length : descriptor_path(path, fd);
        if (r >= 0)
                r = search_below(search, path + MIN(root_length + 1, r),
                                 cgroup_pattern(search->name), 0);
        if (r < 0)
                return explain_failure(r, search->name, err);
        if (search->n_matches > 0)
                qsort(search->matches, search->n_matches, sizeof(*search->matches), match_compare);
        return 0;
}

void cgroup_search_clear(struct cgroup_search *search)
{
        for (size_t i = 0; i < search->n_matches; i++)
                free(search->matches[i].path);
        free(search->matches);
        close_cleanup(&search->root_fd);
}
