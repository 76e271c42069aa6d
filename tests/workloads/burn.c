/* burn MS: uses MS milliseconds of CPU time, however loaded the machine is. */
#include "tests/workloads/workload.h"

__attribute__((noinline)) static void burn(uint64_t duration_ms)
{
        uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ms * NS_PER_MS;

        while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
                for (volatile int i = 0; i < 20000; i++)
                        ;
}

int main(int argc, char **argv)
{
        return workload_main(argc, argv, burn);
}
