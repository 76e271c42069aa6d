/* floor N: the least that N drains at 10 ms can cost: a timer, and one group read for each CPU. */
#include <sys/timerfd.h>

#include "tests/bench/bench.h"

int main(int argc, char **argv)
{
        struct timespec period = { .tv_nsec = 10 * NS_PER_MS };
        uint64_t n_drains = argument_number(argv[1]);
        size_t n_cpus;

        CLEANUP(free) int *leaders = groups_open_bare(&n_cpus);
        int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        if (timerfd_settime(timer, 0, &(struct itimerspec){ period, period }, NULL) < 0)
                err(1, "timerfd");

        for (uint64_t i = 0, n_expired; i < n_drains; i++) {
                if (read(timer, &n_expired, sizeof(n_expired)) < 0)
                        err(1, "read");
                for (size_t cpu = 0; cpu < n_cpus; cpu++)
                        group_read_bare(leaders[cpu]);
        }
        return 0;
}
