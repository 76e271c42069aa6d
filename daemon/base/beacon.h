/* A word of shared memory that is 1 until it is put out. Other processes can only read it. */
#pragma once

#include "proto/util.h"

struct beacon {
        int fd;
        _Atomic uint32_t *word;
};

int beacon_new(struct beacon **ret);
/* Both take NULL. */
void beacon_put_out(struct beacon *beacon);
void beacon_free(struct beacon *beacon);
DEFINE_CLEANUP(struct beacon, beacon_free)
