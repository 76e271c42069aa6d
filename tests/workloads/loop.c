/* loop N: runs N instructions, half of them branches, in the function run_loop. */
#include "tests/workloads/workload.h"

__attribute__((noinline)) static void run_loop(uint64_t n_instructions)
{
        uint64_t n_turns = n_instructions / 2;

        if (n_turns == 0)
                return;
#if defined(__x86_64__)
        __asm__ volatile("1: dec %0; jnz 1b" : "+r"(n_turns) : : "cc");
#elif defined(__aarch64__)
        __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(n_turns) : : "cc");
#else
        errx(1, "no loop of known length is written for this architecture");
#endif
}

int main(int argc, char **argv)
{
        return workload_main(argc, argv, run_loop);
}
