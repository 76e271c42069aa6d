#include "proto/util.h"
#include "tests/workloads/shares.h"

/* Each turn waits for the last, so that it takes as long wherever its code lies. */
#define SPIN(name, n_turns)                                                                        \
        __attribute__((noinline)) static uint64_t name(uint64_t x, uint64_t scale)                 \
        {                                                                                          \
                for (uint64_t i = 0; i < (n_turns)*scale; i++)                                     \
                        x = x * x * x + 1;                                                         \
                return x;                                                                          \
        }

SPIN(sixty, 60)
SPIN(thirty, 30)
SPIN(ten, 10)

void run_shares(uint64_t duration_ms)
{
        uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ms * NS_PER_MS;
        volatile uint64_t x = 2;

        /* Rounds differ in length, so that no sampling period can fall into step with them. */
        for (uint64_t round = 0; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns; round++) {
                uint64_t scale = 2000 + round * 617 % 1000;

                x = ten(thirty(sixty(x, scale), scale), scale);
        }
}
