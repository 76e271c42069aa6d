/*
 * spin SECONDS: stays busy. Prints the nanoseconds for which something else had its CPU, and how
 * many whole milliseconds passed at such times.
 */
#include "tests/bench/bench.h"

enum {
        /* Far more than reading the clock takes, and less than any interrupt. */
        GAP_NS = 300
};

int main(int argc, char **argv)
{
        uint64_t last_ns = monotonic_ns(), taken_ns = 0, n_stalled_ms = 0;
        uint64_t end_ns = last_ns + argument_number(argv[1]) * NS_PER_S;

        while (last_ns < end_ns) {
                uint64_t now_ns = monotonic_ns();

                if (now_ns - last_ns > GAP_NS) {
                        taken_ns += now_ns - last_ns;
                        n_stalled_ms += (now_ns - last_ns) / NS_PER_MS;
                }
                last_ns = now_ns;
        }
        printf("%llu %llu\n", (unsigned long long)taken_ns, (unsigned long long)n_stalled_ms);
        return 0;
}
