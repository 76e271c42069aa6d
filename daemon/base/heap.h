/* How the daemon wants malloc() to behave. */
#pragma once

#include <malloc.h>
#include <stdbool.h>

/* While pages are being read, the memory of each is kept for the next. */
static inline void heap_set_paging(bool is_paging)
{
        /* Left to itself, glibc raises these at each large free, and then keeps what is freed. */
        mallopt(M_MMAP_THRESHOLD, is_paging ? 1 << 20 : 256 << 10);
        mallopt(M_TRIM_THRESHOLD, is_paging ? 1 << 20 : 128 << 10);
}

static inline void heap_tune(void)
{
        heap_set_paging(false);
        /* Each thread's arena keeps this much after a burst. */
        mallopt(M_TOP_PAD, 16 << 10);
}
