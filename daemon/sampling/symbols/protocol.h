/*
 * What the daemon and pmud-symbols say to each other, over a SOCK_SEQPACKET socket that is the
 * child's standard input. Each request gets one reply. The daemon trusts nothing in it.
 */
#pragma once

#include "daemon/sampling/ring/record.h"

enum {
        SYMBOLS_MAX_OBJECTS = 2048,
        SYMBOLS_MAX_OFFSETS = 512,
        SYMBOLS_MAX_REPLY_BYTES = 65536,
};

/*
 * All but the vDSO's and the look-up come with a descriptor. A debug file and the first look-up
 * must follow their object's file, with no other object's between.
 */
enum symbols_operation {
        SYMBOLS_LOAD_FILE,
        SYMBOLS_LOAD_DEBUG_FILE,
        SYMBOLS_LOAD_VDSO,
        SYMBOLS_LOOK_UP,
};

/* A file's times come from a coarse clock. */
#define FILE_CLOCK_SLACK_US 1000000

/* What a file must match to be an object's. */
struct file_claim {
        struct file_identity identity;
        /* The object's since_us, and the wall clock. */
        int64_t since_us;
        int64_t now_us;
};

struct symbols_request {
        /* Of its own struct, so that a child of another version refuses it. */
        uint32_t size;
        uint32_t operation;
        uint32_t object;
        uint32_t n_offsets;
        struct file_claim claim;
        /* Ascending. */
        uint64_t offsets[SYMBOLS_MAX_OFFSETS];
};

/*
 * After a look-up's, each symbol: its start, size and entry as varints, and its name with a NUL.
 * After that for a file, the name in its .gnu_debuglink.
 */
struct symbols_reply {
        /* 0 or -errno. -ESTALE: it is not the file that was mapped. -ENODATA: load it again. */
        int32_t result;
        /* How many of the offsets it has dealt with. */
        uint32_t n_offsets;
        /* It has only its exported symbols, so a debug file is worth looking for. */
        uint32_t is_stripped;
        /* It or its debug file has DWARF. Without that, one is worth looking for, too. */
        uint32_t has_lines;
        uint32_t build_id_size;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
};
