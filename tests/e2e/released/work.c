/* work N: one page fault under each of N distinct stacks, which are 100 frames deep. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile char *page;

static void descend(int path, int depth)
{
        if (depth == 0) {
                *page = 1;
                madvise((void *)page, 1, MADV_DONTNEED);
        } else if (path & 1) {
                descend(path >> 1, depth - 1);
                __asm__ volatile("");
        } else {
                descend(path >> 1, depth - 1);
        }
}

int main(int argc, char **argv)
{
        page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int path = 0; argc > 1 && path < atoi(argv[1]); path++) {
                descend(path, 100);
                usleep(100);
        }
        return 0;
}
