/*
 * What the daemon and pmud-unwind say to each other, over a SOCK_SEQPACKET socket that is the
 * child's standard input. Each request gets one reply. No register or stack byte is in either.
 * The kernel copies those from the rings to a file in memory, which only the child maps.
 *
 * The child could map the rings and save that copy. But some kernels charge a ring's second mapping
 * to the user's locked memory, and never give it back.
 */
#pragma once

#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/symbols/protocol.h"

enum {
        UNWIND_MAX_SAMPLES = 128,
        UNWIND_COPIES_BYTES = 1 << 20,
        /* The child keeps this many processes' mappings, each in a slot that the daemon picks. */
        UNWIND_SPACE_SLOTS = 251,
        UNWIND_MAX_MAPPINGS = 4096,
        UNWIND_MAX_REPLY_WORDS = 8192,
};

enum unwind_operation {
        /* With the file's descriptor and perhaps its debug file's. Without any, it has no rules. */
        UNWIND_LOAD_FILE,
        UNWIND_LOAD_VDSO,
        /* With the file of copies. Mappings follow the request. */
        UNWIND_SAMPLES,
};

/* Code, by ascending addresses. */
struct unwind_mapping {
        uint64_t start;
        uint64_t end;
        /* An address less this is an offset in the object. */
        uint64_t bias;
        /* 0 for code that the process made, which has no file. */
        uint64_t object;
};

/*
 * Its words in the file of copies follow those of the sample before. They begin with the kernel's
 * chain, and end with the registers, one word more, and the stack.
 */
struct unwind_sample {
        uint16_t n_words;
        uint16_t n_chain;
        uint16_t registers_at;
        uint16_t space_slot;
        /* It first puts the request's next mappings in its slot. */
        uint16_t sets_slot;
        uint16_t n_mappings;
};

struct unwind_request {
        /* Of its own struct, so that a child of another version refuses it. */
        uint32_t size;
        uint32_t operation;
        uint64_t object;
        struct file_claim claim;
        uint32_t n_mappings;
        uint32_t n_samples;
        struct unwind_sample samples[UNWIND_MAX_SAMPLES];
};

/* Marks a frame that is not where a call returns to, but where the thread was interrupted. */
#define UNWIND_FRAME_EXACT (UINT64_C(1) << 63)
/* A caller that is known to be there, but not where. */
#define UNWIND_FRAME_UNKNOWN UNWIND_FRAME_EXACT

/* Before each stack's frames, which are a word each and innermost first. */
struct unwind_stack {
        uint16_t n_frames;
        /* An enum stack_end. */
        uint16_t end;
        /* How much of the copy its frames take. 0 unless it is whole, and lies within that. */
        uint32_t n_bytes;
};

/* The stacks of the first samples follow it. For a file, what tables_wanted_link() gives. */
struct unwind_reply {
        /* 0 or -errno. */
        int32_t result;
        uint32_t n_stacks;
        /* Unless it is 0, the next sample has this address, and needs the file that is there. */
        uint64_t wanted_address;
};
