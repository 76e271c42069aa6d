/* relay US: until killed, one thread at a time spins for US microseconds, starts the next and ends.
 */
#include "tests/workloads/workload.h"

static void *run_leg(void *leg_us)
{
        uint64_t end_ns = monotonic_ns() + *(const uint64_t *)leg_us * NS_PER_US;
        pthread_t next;

        while (monotonic_ns() < end_ns)
                ;
        if (pthread_create(&next, NULL, run_leg, leg_us) != 0)
                errx(1, "cannot start a thread");
        pthread_detach(next);
        return NULL;
}

int main(int argc, char **argv)
{
        uint64_t leg_us = workload_number(argc == 2 ? argv[1] : "");

        run_leg(&leg_us);
        puts("ready");
        fflush(stdout);
        pause();
        return 0;
}
