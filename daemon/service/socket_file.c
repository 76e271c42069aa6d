#include "daemon/service/socket_file.h"

#include <sys/socket.h>
#include <sys/un.h>

static int unix_socket(void)
{
        return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int remove_stale(const struct sockaddr_un *address, struct error *err)
{
        const char *path = address->sun_path;
        struct stat status;

        if (lstat(path, &status) < 0)
                return 0;
        if (!S_ISSOCK(status.st_mode)) {
                error_hint(err, "Move it away, or name another path with --socket.");
                return error_set(err, ERROR_BUSY, "%s exists and is not a socket", path);
        }

        CLEANUP(close) int probe = unix_socket();
        if (probe >= 0 && (connect(probe, address, sizeof(*address)) == 0 || errno == EAGAIN)) {
                error_hint(err, "Stop that daemon, or name another path with --socket.");
                return error_set(err, ERROR_BUSY, "another program is listening on %s already",
                                 path);
        }
        if (errno != ECONNREFUSED || unlink(path) < 0)
                return error_set(err, ERROR_BUSY, "cannot replace the socket %s: %s", path,
                                 strerror(errno));
        return 0;
}

/* Who may do what is decided by the peer's credentials, so that a stranger can be told why not. */
static int bind_for_all(int fd, const struct sockaddr_un *address)
{
        mode_t mask = umask(S_IXUSR | S_IXGRP | S_IXOTH);
        int r = bind(fd, address, sizeof(*address));

        umask(mask);
        return r;
}

int socket_file_create(struct socket_file *ret, const char *path, struct error *err)
{
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        struct stat status;

        if (strlen(path) >= sizeof(address.sun_path)) {
                error_hint(err, "Name a shorter path with --socket.");
                return error_set(err, ERROR_LIMIT, "a socket's path has at most %zu bytes: %s",
                                 sizeof(address.sun_path) - 1, path);
        }
        memcpy(address.sun_path, path, strlen(path) + 1);

        int r = remove_stale(&address, err);
        if (r < 0)
                return r;

        CLEANUP(close) int fd = unix_socket();
        if (fd < 0 || bind_for_all(fd, &address) < 0 || listen(fd, SOMAXCONN) < 0 ||
            stat(path, &status) < 0) {
                error_format(err, ERROR_INTERNAL, "cannot listen on %s: %s", path, strerror(errno));
                error_hint(err, "With --socket, name a path in a directory that pmud can write to "
                                "without privileges.");
                return -EIO;
        }

        *ret = (struct socket_file){ path, status.st_dev, status.st_ino };
        return steal_fd(fd);
}

void socket_file_remove(struct socket_file *file)
{
        struct stat status;

        if (file->path && lstat(file->path, &status) == 0 && status.st_dev == file->device &&
            status.st_ino == file->inode)
                unlink(file->path);
        file->path = NULL;
}
