/* shares MS: uses MS milliseconds of CPU time, in three functions of known shares. */
#include "tests/workloads/shares.h"

#include "tests/workloads/workload.h"

int main(int argc, char **argv)
{
        return workload_main(argc, argv, run_shares);
}
