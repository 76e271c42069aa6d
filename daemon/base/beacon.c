#include "daemon/base/beacon.h"

#include <fcntl.h>
#include <sys/mman.h>

int beacon_new(struct beacon **ret)
{
        CLEANUP(beacon_free) struct beacon *beacon = calloc(1, sizeof(*beacon));
        if (!beacon)
                return -ENOMEM;

        beacon->fd = memfd_create("pmud-beacon", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        if (beacon->fd < 0 || ftruncate(beacon->fd, sizeof(*beacon->word)) < 0)
                return -errno;

        void *word = mmap(NULL, sizeof(*beacon->word), PROT_READ | PROT_WRITE, MAP_SHARED,
                          beacon->fd, 0);
        if (word == MAP_FAILED)
                return -errno;
        beacon->word = word;
        *beacon->word = 1;

        /* A client that could shrink it would make the next store here a SIGBUS. */
        if (fcntl(beacon->fd, F_ADD_SEALS,
                  F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) < 0)
                return -errno;

        *ret = steal(beacon);
        return 0;
}

void beacon_put_out(struct beacon *beacon)
{
        if (beacon)
                *beacon->word = 0;
}

void beacon_free(struct beacon *beacon)
{
        if (!beacon)
                return;

        if (beacon->word)
                munmap((void *)beacon->word, sizeof(*beacon->word));
        close_cleanup(&beacon->fd);
        free(beacon);
}
