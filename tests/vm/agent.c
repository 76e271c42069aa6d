/*
 * Runs programs in the emulated machine for tests/e2e/harness/guest.py, over one serial port.
 * Each program has a channel; a frame is a header and `size` bytes.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "proto/util.h"

enum frame_type {
        /* From the host: arguments, each ending in a NUL; bytes; nothing; a pid and a signal. */
        FRAME_SPAWN,
        FRAME_INPUT,
        FRAME_INPUT_END,
        FRAME_SIGNAL,
        /* To the host: nothing; a pid; bytes; bytes; a wait status. */
        FRAME_READY,
        FRAME_STARTED,
        FRAME_STDOUT,
        FRAME_STDERR,
        FRAME_EXITED,
};

enum {
        MAX_CHANNELS = 1 << 16,
        MAX_ARGUMENTS = 1024,
        MAX_FRAME_BYTES = 1 << 16,
};

struct header {
        uint32_t channel;
        uint32_t type;
        uint32_t size;
};

struct agent {
        int port;
        pthread_mutex_t writing;
        int inputs[MAX_CHANNELS];
};

struct program {
        struct agent *agent;
        uint32_t channel;
        pid_t pid;
        /* Its stdout, its stderr and its pidfd. */
        struct pollfd watched[3];
};

static bool write_all(int fd, const void *data, size_t size)
{
        for (ssize_t n; size > 0; data = (const char *)data + n, size -= n)
                if ((n = write(fd, data, size)) < 0)
                        return false;
        return true;
}

static void read_all(int fd, void *data, size_t size)
{
        for (ssize_t n; size > 0; data = (char *)data + n, size -= n)
                if ((n = read(fd, data, size)) <= 0)
                        errx(1, "the host is gone");
}

static void agent_send(struct agent *agent, uint32_t channel, enum frame_type type,
                       const void *data, size_t size)
{
        struct header header = { channel, type, size };

        pthread_mutex_lock(&agent->writing);
        if (!write_all(agent->port, &header, sizeof(header)) || !write_all(agent->port, data, size))
                err(1, "writing to the host");
        pthread_mutex_unlock(&agent->writing);
}

static void unwatch(struct pollfd *watched)
{
        close(watched->fd);
        watched->fd = -1;
}

/* Sends all that one of the two outputs holds now. */
static void program_forward(struct program *program, int output)
{
        struct pollfd *watched = &program->watched[output];
        char data[16384];
        ssize_t n;

        while ((n = read(watched->fd, data, sizeof(data))) > 0)
                agent_send(program->agent, program->channel, FRAME_STDOUT + output, data, n);
        if (n == 0)
                unwatch(watched);
}

static void *program_watch(void *context)
{
        CLEANUP(free) struct program *program = context;
        struct pollfd *watched = program->watched;

        while (watched[0].fd >= 0 || watched[1].fd >= 0 || watched[2].fd >= 0) {
                int status;

                if (poll(watched, ARRAY_SIZE(program->watched), -1) < 0)
                        err(1, "poll");
                program_forward(program, 0);
                program_forward(program, 1);
                if (watched[2].revents && waitpid(program->pid, &status, 0) > 0) {
                        agent_send(program->agent, program->channel, FRAME_EXITED, &status,
                                   sizeof(status));
                        unwatch(&watched[2]);
                }
        }
        return NULL;
}

/* Gives this side of the program's three standard streams. */
static pid_t spawn_piped(char **arguments, int ret_streams[static 3])
{
        posix_spawn_file_actions_t actions;
        posix_spawnattr_t attributes;
        int theirs[3];
        sigset_t all;
        pid_t pid;

        posix_spawn_file_actions_init(&actions);
        for (int i = 0; i < 3; i++) {
                int ends[2];

                if (pipe2(ends, O_CLOEXEC) < 0)
                        err(1, "pipe");
                theirs[i] = ends[i != STDIN_FILENO];
                ret_streams[i] = ends[i == STDIN_FILENO];
                posix_spawn_file_actions_adddup2(&actions, theirs[i], i);
        }
        sigfillset(&all);
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setsigdefault(&attributes, &all);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

        int r = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
        for (int i = 0; i < 3; i++) {
                close(theirs[i]);
                if (r != 0)
                        close(ret_streams[i]);
        }
        return r == 0 ? pid : -r;
}

static void agent_spawn(struct agent *agent, uint32_t channel, char *text, size_t size)
{
        char *arguments[MAX_ARGUMENTS + 1] = {};
        pthread_t thread;
        int streams[3];

        for (size_t n = 0, at = 0; at < size && n < MAX_ARGUMENTS; at += strlen(text + at) + 1)
                arguments[n++] = text + at;

        pid_t pid = spawn_piped(arguments, streams);
        agent_send(agent, channel, FRAME_STARTED, &pid, sizeof(pid));
        if (pid < 0)
                return;

        agent->inputs[channel] = streams[0];
        fcntl(streams[1], F_SETFL, O_NONBLOCK);
        fcntl(streams[2], F_SETFL, O_NONBLOCK);

        struct program *program = malloc(sizeof(*program));
        if (!program)
                err(1, "malloc");
        *program = (struct program){
                .agent = agent,
                .channel = channel,
                .pid = pid,
                .watched = { { streams[1], POLLIN },
                             { streams[2], POLLIN },
                             { pidfd_open(pid, 0), POLLIN } },
        };
        if (pthread_create(&thread, NULL, program_watch, program) != 0)
                errx(1, "cannot start a thread");
        pthread_detach(thread);
}

static void agent_serve_frame(struct agent *agent)
{
        union {
                char bytes[MAX_FRAME_BYTES];
                int32_t numbers[2];
        } data;
        struct header header;

        read_all(agent->port, &header, sizeof(header));
        if (header.channel >= MAX_CHANNELS || header.size > sizeof(data))
                errx(1, "bad frame");
        read_all(agent->port, &data, header.size);

        if (header.type == FRAME_SPAWN)
                agent_spawn(agent, header.channel, data.bytes, header.size);
        else if (header.type == FRAME_INPUT)
                write_all(agent->inputs[header.channel], data.bytes, header.size);
        else if (header.type == FRAME_INPUT_END)
                close(steal_fd(agent->inputs[header.channel]));
        else if (header.type == FRAME_SIGNAL)
                kill(data.numbers[0], data.numbers[1]);
}

int main(int argc, char **argv)
{
        static struct agent agent = { .writing = PTHREAD_MUTEX_INITIALIZER };

        if (argc != 2)
                errx(2, "usage: agent PORT");
        agent.port = open(argv[1], O_RDWR | O_CLOEXEC);
        if (agent.port < 0)
                err(1, "%s", argv[1]);

        signal(SIGPIPE, SIG_IGN);
        agent_send(&agent, 0, FRAME_READY, NULL, 0);
        for (;;)
                agent_serve_frame(&agent);
}
