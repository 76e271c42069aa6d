/* maze N: makes N page faults, nearly every one from a stack of its own. */
#include <sys/mman.h>

#include "tests/workloads/workload.h"

enum {
        DEPTH = 14,
        BATCH_PAGES = 1024
};

static void walk(volatile char *page, uint64_t path, unsigned depth);

#define TURN(name, number)                                                                         \
        __attribute__((noinline)) static void name(volatile char *page, uint64_t path,             \
                                                   unsigned depth)                                 \
        {                                                                                          \
                walk(page, path, depth);                                                           \
                *page = (number);                                                                  \
        }

TURN(north, 1)
TURN(east, 2)
TURN(south, 3)
TURN(west, 4)

static inline __attribute__((always_inline)) void walk(volatile char *page, uint64_t path,
                                                       unsigned depth)
{
        static void (*const turns[])(volatile char *, uint64_t, unsigned) = { north, east, south,
                                                                              west };

        if (depth > 0)
                turns[path >> 62](page, path << 2, depth - 1);
}

static void run_maze(uint64_t n_faults)
{
        size_t page_size = (size_t)sysconf(_SC_PAGESIZE), size = BATCH_PAGES * page_size;
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (pages == MAP_FAILED)
                err(1, "mmap");
        (void)madvise(pages, size, MADV_NOHUGEPAGE);

        for (uint64_t i = 0; i < n_faults; i++) {
                if (i % BATCH_PAGES == 0 && madvise(pages, size, MADV_DONTNEED) < 0)
                        err(1, "madvise");
                walk(&pages[i % BATCH_PAGES * page_size], i * UINT64_C(0x9e3779b97f4a7c15), DEPTH);
        }
        munmap(pages, size);
}

int main(int argc, char **argv)
{
        return workload_main(argc, argv, run_maze);
}
