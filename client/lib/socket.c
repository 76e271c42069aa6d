#include "client/lib/socket.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "client/lib/failure.h"
#include "proto/limits.h"

enum {
        RECEIVE_BYTES = 64 * 1024,
};

int socket_address(struct sockaddr_un *ret, int *ret_directory, const char *path)
{
        const char *name = strrchr(path, '/');

        *ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
        if (!path[0])
                return -ENOENT;
        if (strlen(path) < sizeof(ret->sun_path)) {
                memcpy(ret->sun_path, path, strlen(path));
                return 0;
        }
        if (!name)
                return -ENAMETOOLONG;

        CLEANUP(free) char *directory = strndup(path, (size_t)(name - path) + 1);
        if (!directory)
                return -ENOMEM;

        *ret_directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (*ret_directory < 0)
                return -errno;

        int size = snprintf(ret->sun_path, sizeof(ret->sun_path), "/proc/self/fd/%d%s",
                            *ret_directory, name);
        return (size_t)size < sizeof(ret->sun_path) ? 0 : -ENAMETOOLONG;
}

static int connect_within(const char *path, int timeout_ms)
{
        CLEANUP(close) int directory = -1;
        struct sockaddr_un address;

        int r = socket_address(&address, &directory, path);
        if (r < 0)
                return r;

        int flags = SOCK_CLOEXEC | (timeout_ms == 0 ? SOCK_NONBLOCK : 0);
        CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | flags, 0);
        if (fd < 0)
                return -errno;

        /* A Unix socket cannot be polled for room in the backlog; only this bounds the wait. */
        struct timeval timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000L };
        if (timeout_ms > 0 &&
            setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0)
                return -errno;

        if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
                return -errno;
        return steal_fd(fd);
}

int socket_connect(const char *path, int timeout_ms, struct pmud_error **error)
{
        int r = connect_within(path, timeout_ms);
        if (r >= 0)
                return r;

        switch (r) {
        case -ENOENT:
        case -ENOTDIR:
        case -ECONNREFUSED:
                return failure_set(error, -ECONNREFUSED,
                                   "Start it with 'systemctl start pmud', or name its socket in "
                                   "PMUD_SOCKET.",
                                   "no pmud is listening at %s", path);
        case -EACCES:
        case -EPERM:
                return failure_set(error, -EACCES,
                                   "Connecting takes write permission on the socket, and search "
                                   "permission on the directories above it.",
                                   "not permitted to connect to %s", path);
        case -EAGAIN:
                return failure_set(error, -ETIMEDOUT, "See 'systemctl status pmud'.",
                                   "pmud at %s accepts no connection", path);
        default:
                return failure_set(error, r, NULL, "cannot connect to %s: %s", path, strerror(-r));
        }
}

static void take_descriptors(struct descriptors *descriptors, struct msghdr *header)
{
        if (header->msg_flags & MSG_CTRUNC)
                descriptors->truncated = true;

        for (struct cmsghdr *c = CMSG_FIRSTHDR(header); c; c = CMSG_NXTHDR(header, c)) {
                if (c->cmsg_level != SOL_SOCKET || c->cmsg_type != SCM_RIGHTS)
                        continue;

                for (size_t at = 0; CMSG_LEN(at) < c->cmsg_len; at += sizeof(int)) {
                        int fd;

                        memcpy(&fd, CMSG_DATA(c) + at, sizeof(fd));
                        descriptors_add(descriptors, fd);
                }
        }
}

int socket_receive(int fd, struct buffer *input, struct descriptors *descriptors)
{
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(LIMIT_MESSAGE_DESCRIPTORS * sizeof(int))];
        struct iovec room = { buffer_reserve(input, RECEIVE_BYTES), RECEIVE_BYTES };
        struct msghdr header = {
                .msg_iov = &room,
                .msg_iovlen = 1,
                .msg_control = control,
                .msg_controllen = sizeof(control),
        };

        if (!room.iov_base)
                return -ENOMEM;

        ssize_t size = recvmsg(fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (size <= 0)
                return size < 0 ? -errno : -ECONNRESET;

        buffer_resize(input, input->size + (size_t)size);
        take_descriptors(descriptors, &header);
        return 0;
}
