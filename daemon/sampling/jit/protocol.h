/*
 * What the daemon and pmud-jit say to each other, over a SOCK_SEQPACKET socket that is the child's
 * standard input. Each request gets one reply. The daemon trusts nothing in it.
 */
#pragma once

#include "proto/util.h"

enum {
        JIT_MAX_PROCESSES = 64,
        JIT_MAX_ADDRESSES = 512,
        JIT_MAX_REPLY_BYTES = 65536,
        /* Of one address, the newest so many are given. */
        JIT_MAX_NAMES = 256,
};

enum jit_operation {
        /* These two come with the file, and read what is new in it. */
        JIT_READ_MAP,
        JIT_READ_DUMP,
        JIT_LOOK_UP,
        JIT_FORGET,
};

struct jit_request {
        /* Of its own struct, so that a child of another version refuses it. */
        uint32_t size;
        uint32_t operation;
        uint32_t slot;
        uint32_t n_addresses;
        /* On the wall clock: when the process began, or 0. */
        int64_t born_us;
        uint64_t addresses[JIT_MAX_ADDRESSES];
};

/*
 * After a look-up's, for each of the first addresses: the number of its names, and of each, oldest
 * first, the monotonic time from which it holds and its text with a NUL. Numbers are varints.
 */
struct jit_reply {
        /* -errno, or after a read 1 if it has found something new. */
        int32_t result;
};
