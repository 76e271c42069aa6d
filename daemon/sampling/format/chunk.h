/* Samples in time order, and their stored form. */
#pragma once

#include "daemon/sampling/format/dictionary.h"

enum {
        CHUNK_MAX_SAMPLES = 16384,
        CHUNK_MAX_COUNTS = 1 << 16,
        CHUNK_MAX_BRANCHES = 1 << 16,
        SAMPLE_MAX_BRANCHES = 64,
};

/* Why a stack goes no further out. The values are stored. */
enum stack_end {
        /* The kernel followed frame pointers, and does not say. */
        STACK_END_UNSTATED,
        STACK_END_WHOLE,
        /* It has more frames than kernel.perf_event_max_stack or STACK_MAX_FRAMES. */
        STACK_END_TOO_DEEP,
        /* Neither a frame pointer nor an unwind table leads to the next caller. */
        STACK_END_NO_RULE,
        /* The next caller lies beyond the sample's copy of the stack. */
        STACK_END_COPY_ENDED,
        /* The unwinder had no time for it, or was not running. */
        STACK_END_SKIPPED,
        /* The rest are for the time of a thread that has no stack at all. */
        STACK_END_NOT_TAKEN,
        STACK_END_BEFORE_START,
        STACK_END_NOT_YET_RUN,
        N_STACK_ENDS
};

/* Known only in a run with the event off-cpu. The values are stored. */
enum thread_state {
        THREAD_UNKNOWN,
        THREAD_RUNNING,
        THREAD_BLOCKED,
        /* Ready to run, but without a CPU. */
        THREAD_PREEMPTED,
        N_THREAD_STATES
};

static inline bool state_is_waiting(uint64_t state)
{
        return state == THREAD_BLOCKED || state == THREAD_PREEMPTED;
}

/* A longer wait is written in pieces, so that it shows while it lasts. */
#define WAIT_PIECE_NS (2 * NS_PER_S)

/* What an event has counted since the timebase's previous sample. */
struct sample_count {
        uint64_t event;
        uint64_t delta;
};

/* The values are stored. */
enum prediction {
        PREDICTION_UNKNOWN,
        PREDICTION_RIGHT,
        PREDICTION_WRONG
};

/* An address is 0 where it is withheld. */
struct sample_branch {
        uint64_t from;
        uint64_t to;
        uint64_t prediction;
};

struct sample {
        /* Since the run began. */
        uint64_t time_ns;
        uint64_t period;

        /* Each of these has a row in optional_columns, and costs nothing while it is 0. */
        /* With THREAD_RUNNING: how long its thread has run since its last such sample. */
        uint64_t weight;
        /* An enum stack_end. */
        uint64_t stack_end;
        /* An enum thread_state. The period of a wait is its nanoseconds, and it ends at its time.
         */
        uint64_t state;
        /* The part of a wait's period that is of other waits, which had no stack. */
        uint64_t spread;

        /* Numbers in the segment's dictionary. */
        uint32_t sampler;
        uint32_t task;
        uint32_t node;
        uint16_t n_counts;
        uint16_t n_branches;
        /* In the chunk's arrays. The chunk sets them. */
        uint32_t first_count;
        uint32_t first_branch;
};

/* Pages that no sample reaches are never touched, so its size costs nothing. */
struct chunk {
        size_t n_samples;
        size_t n_counts;
        size_t n_branches;
        struct sample samples[CHUNK_MAX_SAMPLES];
        struct sample_count counts[CHUNK_MAX_COUNTS];
        struct sample_branch branches[CHUNK_MAX_BRANCHES];
};

/* Free it with free(). NULL without memory. */
struct chunk *chunk_new(void);
void chunk_empty(struct chunk *chunk);

/* Whether one more sample is sure to fit. */
bool chunk_has_room(const struct chunk *chunk);
/* Puts a copy in its place by time. Its counts and branches have been written after the last. */
void chunk_add(struct chunk *chunk, const struct sample *sample);

/* Adds the stored form to out, and empties the chunk. */
int chunk_pack(struct chunk *chunk, const struct dictionary *dictionary, struct buffer *out,
               ZSTD_CCtx *compressor);
/* Replaces the chunk's samples. -EBADMSG for damaged data. */
int chunk_unpack(struct chunk *chunk, const struct dictionary *dictionary, struct cursor packed);
