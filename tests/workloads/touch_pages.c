/* touch-pages N: makes N page faults. */
#include "tests/workloads/touch_pages.h"

int main(int argc, char **argv)
{
        return workload_main(argc, argv, touch_pages);
}
