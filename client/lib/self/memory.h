/* Zeroed memory with a promise. Each gives NULL without memory. */
#pragma once

#include <sys/mman.h>

#include "proto/util.h"

/* Its first use is no page fault, which a region would count. Free it with free(). */
static inline void *touched_new(size_t size)
{
        void *memory = malloc(size + 1);

        if (memory)
                explicit_bzero(memory, size);
        return memory;
}

/* It is zero again in a forked child. */
static inline void *wiped_on_fork_new(size_t size)
{
        void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (memory == MAP_FAILED)
                return NULL;
        if (madvise(memory, size, MADV_WIPEONFORK) == 0)
                return memory;

        munmap(memory, size);
        return NULL;
}

static inline void wiped_on_fork_free(void *memory, size_t size)
{
        if (memory)
                munmap(memory, size);
}
