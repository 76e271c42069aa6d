/* loop N: runs N instructions, half of them branches, in the function run_loop. */
#include "tests/workloads/run_turns.h"
#include "tests/workloads/workload.h"

__attribute__((noinline)) static void run_loop(uint64_t n_instructions)
{
        if (n_instructions >= 2)
                run_turns(n_instructions / 2);
}

int main(int argc, char **argv)
{
        return workload_main(argc, argv, run_loop);
}
