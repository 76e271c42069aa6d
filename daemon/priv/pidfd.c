#include "daemon/priv/process.h"

#include <poll.h>
#include <sys/stat.h>

bool pidfd_wait(int pidfd, int timeout_ms)
{
        struct pollfd exited = { .fd = pidfd, .events = POLLIN };

        return TEMP_FAILURE_RETRY(poll(&exited, 1, timeout_ms)) > 0;
}

uint64_t pidfd_birth(int pidfd, uint64_t start_ticks)
{
        uint64_t hash = hash_bytes(HASH_SEED, &start_ticks, sizeof(start_ticks));
        struct stat file;

        /* Since Linux 6.9 the inode tells apart even two processes that began in the same tick. */
        if (fstat(pidfd, &file) == 0)
                hash = hash_bytes(hash, &file.st_ino, sizeof(file.st_ino));
        return hash | 1;
}
