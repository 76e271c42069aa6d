#include "daemon/priv/walk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

enum {
        MAX_LINKS = 16
};

int path_normalize(char ret[PATH_MAX], const char *path)
{
        size_t size = 0;

        while (*(path += strspn(path, "/"))) {
                size_t length = strcspn(path, "/");

                if (length == 2 && memcmp(path, "..", 2) == 0) {
                        const char *slash = memrchr(ret, '/', size);
                        size = slash ? (size_t)(slash - ret) : 0;
                } else if (length != 1 || path[0] != '.') {
                        if (size + 1 + length >= PATH_MAX)
                                return -ENAMETOOLONG;
                        ret[size++] = '/';
                        memcpy(ret + size, path, length);
                        size += length;
                }
                path += length;
        }
        ret[size] = '\0';
        return 0;
}

static bool walker_is_in_group(const struct walker *walker, gid_t gid)
{
        for (size_t i = 0; i < walker->n_groups; i++)
                if (walker->groups[i] == gid)
                        return true;
        return walker->gid == gid;
}

static bool file_has_acl(int fd)
{
        char path[48];

        snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
        return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

/* access is R_OK or X_OK. An ACL may take away what the mode gives, so it counts as a refusal. */
static bool walker_may(const struct walker *walker, int fd, unsigned access)
{
        struct stat file;

        if (walker->uid == 0)
                return true;
        if (fstat(fd, &file) < 0)
                return false;
        if (file.st_uid == walker->uid)
                return file.st_mode & access << 6;
        if (file_has_acl(fd))
                return false;
        return file.st_mode & (walker_is_in_group(walker, file.st_gid) ? access << 3 : access);
}

/* Puts a link's target in the place of its name, which is the part of path from name to rest. */
static int link_substitute(char path[PATH_MAX], int link_fd, const char *name, const char *rest)
{
        CLEANUP(buffer_clear) struct buffer joined = { 0 };
        char target[PATH_MAX];

        ssize_t size = readlinkat(link_fd, "", target, sizeof(target));
        if (size < 0)
                return -errno;

        if (size > 0 && target[0] != '/')
                buffer_add(&joined, path, (size_t)(name - path));
        buffer_add(&joined, target, (size_t)size);
        buffer_add_text(&joined, rest);
        return joined.failed ? -ENOMEM : path_normalize(path, joined.data);
}

/* -EAGAIN: it met a link, and path now says where that leads. */
static int walk_once(int root_fd, char path[PATH_MAX], const struct walker *walker)
{
        CLEANUP(close) int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

        if (fd < 0)
                return -errno;

        for (const char *rest = path; *rest;) {
                const char *name = rest + 1;
                struct stat file;

                if (!walker_may(walker, fd, X_OK))
                        return -EACCES;

                rest = strchrnul(name, '/');
                int next = procfs_open(fd, O_PATH | O_NOFOLLOW, "%.*s", (int)(rest - name), name);
                close(fd);
                fd = next;
                if (fd < 0)
                        return fd;
                if (fstat(fd, &file) < 0)
                        return -errno;

                if (S_ISLNK(file.st_mode)) {
                        int r = link_substitute(path, fd, name, rest);
                        return r < 0 ? r : -EAGAIN;
                }
        }
        return walker_may(walker, fd, R_OK) ? steal_fd(fd) : -EACCES;
}

int walk_open(int root_fd, const char *path, const struct walker *walker)
{
        char normal[PATH_MAX];

        int r = path_normalize(normal, path);
        if (r < 0)
                return r;

        for (int i = 0; i < MAX_LINKS; i++) {
                r = walk_once(root_fd, normal, walker);
                if (r != -EAGAIN)
                        return r;
        }
        return -ELOOP;
}
