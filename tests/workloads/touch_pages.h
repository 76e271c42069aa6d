/* Makes a known number of page faults. */
#pragma once

#include <sys/mman.h>

#include "tests/workloads/workload.h"

/* Pages are given back in batches, so that any number of faults takes little memory. */
#define BATCH_PAGES UINT64_C(4096)

static inline void touch_pages(uint64_t n_pages)
{
        size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
        size_t size = BATCH_PAGES * page_size;
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (pages == MAP_FAILED)
                err(1, "mmap");
        /* This fails only on a kernel that has no huge pages to avoid. */
        (void)madvise(pages, size, MADV_NOHUGEPAGE);

        for (uint64_t i = 0; i < n_pages; i++) {
                if (i > 0 && i % BATCH_PAGES == 0 && madvise(pages, size, MADV_DONTNEED) < 0)
                        err(1, "madvise");
                *(volatile char *)&pages[i % BATCH_PAGES * page_size] = 1;
        }
        munmap(pages, size);
}
