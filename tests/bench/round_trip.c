/*
 * round-trip N [SOCKET SESSION]: prints the mean nanoseconds of N calls of session.read. Without a
 * socket, a child stands in for the daemon: it does the group reads, and echoes the request.
 */
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/bench/bench.h"

static int connect_to_echo(void)
{
        char request[256];
        size_t n_cpus;
        int ends[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
                err(1, "socketpair");
        if (fork() > 0)
                return ends[0];

        close(ends[0]);
        int *leaders = groups_open_bare(&n_cpus);
        for (ssize_t size; (size = read(ends[1], request, sizeof(request))) > 0;) {
                for (size_t cpu = 0; cpu < n_cpus; cpu++)
                        group_read_bare(leaders[cpu]);
                if (write(ends[1], request, (size_t)size) != size)
                        break;
        }
        _exit(0);
}

static int connect_to_daemon(const char *path)
{
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

        snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
                err(1, "%s", path);
        return fd;
}

static void call(int fd, const char *request)
{
        static char reply[1 << 16];
        ssize_t size = write(fd, request, strlen(request));

        while (size > 0 && (size = read(fd, reply, sizeof(reply))) > 0)
                if (reply[size - 1] == '\n' && !memmem(reply, MIN(size, 40), "\"error\"", 7))
                        return;
                else if (reply[size - 1] == '\n')
                        errx(1, "%.*s", (int)size, reply);
        errx(1, "the connection ended");
}

int main(int argc, char **argv)
{
        uint64_t n_calls = argument_number(argv[1]);
        int fd = argc == 4 ? connect_to_daemon(argv[2]) : connect_to_echo();
        char request[256];

        snprintf(request, sizeof(request),
                 "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"session.read\","
                 "\"params\":{\"session\":%s}}\n",
                 argc == 4 ? argv[3] : "1");
        call(fd, request);

        uint64_t start_ns = monotonic_ns();
        for (uint64_t i = 0; i < n_calls; i++)
                call(fd, request);
        printf("%.1f\n", (double)(monotonic_ns() - start_ns) / (double)n_calls);
        return 0;
}
