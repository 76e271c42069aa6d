#include "daemon/priv/process.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

/* Linux 6.5 has it, with this number on all but PA-RISC and SPARC. */
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* Real births are odd. */
#define BIRTH_UNKNOWN UINT64_C(2)

static int peer_read_groups(struct peer *peer, int socket_fd)
{
        socklen_t size = 0;

        if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
                return -errno;

        CLEANUP(free) gid_t *groups = malloc(sizeof(gid_t) + size);
        if (!groups)
                return -ENOMEM;
        groups[0] = peer->gid;
        if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) < 0)
                return -errno;

        peer->groups = steal(groups);
        peer->n_groups = 1 + size / sizeof(gid_t);
        return 0;
}

/* An older kernel names the peer only by a number, which may be another's by now. */
static int peer_open_pidfd(int socket_fd, pid_t pid)
{
        socklen_t size = sizeof(int);
        int pidfd = -1;

        if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) == 0)
                return pidfd;
        return errno == ENOPROTOOPT ? pidfd_open(pid, 0) : -1;
}

static uint64_t birth_read(int pidfd, pid_t pid)
{
        struct task_stat stat;

        /* If it has not exited after the reading, the reading was its own. */
        if (pidfd < 0 || task_read_stat(&stat, AT_FDCWD, "/proc/%d", pid) < 0 ||
            pidfd_wait(pidfd, 0))
                return BIRTH_UNKNOWN;
        return pidfd_birth(pidfd, stat.start_ticks);
}

int peer_identify(struct peer *ret, int socket_fd)
{
        socklen_t size = sizeof(struct ucred);
        struct task_status status;
        struct ucred credentials;

        if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
                return -errno;

        struct peer peer = { .uid = credentials.uid,
                             .gid = credentials.gid,
                             .pid = credentials.pid };
        int r = peer_read_groups(&peer, socket_fd);
        if (r < 0)
                return r;

        /* A caller that has gone may still do all that involves no pid. */
        CLEANUP(close) int pidfd = peer_open_pidfd(socket_fd, peer.pid);
        r = task_read_status(&status, AT_FDCWD, "/proc/%d", peer.pid);
        peer.birth = r < 0 ? BIRTH_UNKNOWN : birth_read(pidfd, peer.pid);
        peer.has_own_pids = r < 0 || peer.birth == BIRTH_UNKNOWN || status.n_ids > 1;

        *ret = peer;
        return 0;
}

int peer_copy(struct peer *ret, const struct peer *peer)
{
        gid_t *groups = NULL;

        if (peer->n_groups > 0) {
                groups = calloc(peer->n_groups, sizeof(*groups));
                if (!groups)
                        return -ENOMEM;
                memcpy(groups, peer->groups, peer->n_groups * sizeof(*groups));
        }

        *ret = *peer;
        ret->groups = groups;
        return 0;
}

void peer_clear(struct peer *peer)
{
        free(peer->groups);
        peer->groups = NULL;
        peer->n_groups = 0;
}

void peer_save(const struct peer *peer, struct buffer *out)
{
        buffer_add_varint(out, peer->uid);
        buffer_add_varint(out, peer->gid);
        buffer_add_varint(out, peer->n_groups);
        for (size_t i = 0; i < peer->n_groups; i++)
                buffer_add_varint(out, peer->groups[i]);
}

int peer_restore(struct peer *ret, struct cursor *in)
{
        *ret = (struct peer){ .uid = (uid_t)cursor_varint(in) };
        ret->gid = (gid_t)cursor_varint(in);
        for (uint64_t n = cursor_varint(in); n > 0 && !in->failed; n--) {
                gid_t *group = ARRAY_APPEND(ret->groups, ret->n_groups);
                if (!group)
                        return -ENOMEM;
                *group = (gid_t)cursor_varint(in);
        }
        return in->failed ? -EBADMSG : 0;
}

bool peer_is_present(const struct peer *peer)
{
        if (peer->birth == 0 || peer->birth == BIRTH_UNKNOWN)
                return peer->birth == 0;

        CLEANUP(close) int pidfd = pidfd_open(peer->pid, 0);
        return birth_read(pidfd, peer->pid) == peer->birth;
}
