/*
 * What the daemon and pmud-lines say to each other, over a SOCK_SEQPACKET socket that is the
 * child's standard input. Each request gets one reply. The daemon trusts nothing in it.
 */
#pragma once

#include "daemon/sampling/symbols/protocol.h"

enum {
        LINES_MAX_FILES = 64,
        LINES_MAX_OFFSETS = 512,
        LINES_MAX_REPLY_BYTES = 65536,
};

enum lines_operation {
        /* With the object's file, and then its debug file if it has one. Replaces the slot's. */
        LINES_LOAD,
        /* With the file that the reply to that has asked for. */
        LINES_LOAD_LINKED,
        LINES_LOOK_UP,
        LINES_UNLOAD,
};

struct lines_request {
        /* Of its own struct, so that a child of another version refuses it. */
        uint32_t size;
        uint32_t operation;
        uint32_t slot;
        uint32_t n_offsets;
        struct file_claim claim;
        uint64_t offsets[LINES_MAX_OFFSETS];
};

/*
 * After that to a load, the path of the file that dwz has linked it to, if any.
 * After a look-up's, for each of the first offsets: the number of its lines, and of each line the
 * function and the file with NULs, and the number. Numbers are varints.
 */
struct lines_reply {
        /* 0 or -errno. */
        int32_t result;
        /* The linked file's. */
        uint32_t build_id_size;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
};
