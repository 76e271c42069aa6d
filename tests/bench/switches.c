/*
 * switches N CGROUP CGROUP: two processes on one CPU, each in one of those directories, wake each
 * other N times. Prints the CPU nanoseconds of one switch, with its read and write of a pipe.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include "tests/bench/bench.h"

static void enter(const char *cgroup)
{
        CLEANUP(close) int directory = open(cgroup, O_PATH | O_CLOEXEC);
        CLEANUP(close) int fd = openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC);

        if (write(fd, "0", 1) != 1)
                err(1, "%s", cgroup);
}

static void pass(int from, int to, uint64_t n)
{
        char byte;

        while (n-- > 0)
                if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
                        err(1, "pipe");
}

int main(int argc, char **argv)
{
        int there[2], back[2];
        cpu_set_t cpus;

        if (argc != 4)
                errx(2, "usage: switches N CGROUP CGROUP");
        uint64_t n = argument_number(argv[1]);

        CPU_ZERO(&cpus);
        CPU_SET(sched_getcpu(), &cpus);
        if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0 || pipe2(there, O_CLOEXEC) < 0 ||
            pipe2(back, O_CLOEXEC) < 0 || write(back[1], "", 1) != 1)
                err(1, "cannot begin");

        if (fork() == 0) {
                enter(argv[2]);
                pass(there[0], back[1], n + 2);
                return 0;
        }
        enter(argv[3]);
        pass(back[0], there[1], 2);

        uint64_t from_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        pass(back[0], there[1], n);
        printf("%.0f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - from_ns) / (double)n);
        return wait(NULL) < 0;
}
