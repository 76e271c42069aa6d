/* How the daemon wants malloc() to behave. */
#pragma once

#include <malloc.h>

static inline void heap_tune(void)
{
        /* Left to itself, glibc raises this at each large free, and then keeps what is freed. */
        mallopt(M_MMAP_THRESHOLD, 256 << 10);
        /* Each thread's arena keeps this much after a burst. */
        mallopt(M_TOP_PAD, 16 << 10);
}
