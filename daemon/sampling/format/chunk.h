/* Samples in time order, and their stored form. */
#pragma once

#include "daemon/sampling/format/dictionary.h"

enum {
        CHUNK_MAX_SAMPLES = 16384,
        CHUNK_MAX_WORDS = 1 << 17,
        SAMPLE_MAX_BRANCHES = 64,
        /* A count is an event's index and its delta. A branch is from, to and a prediction. */
        COUNT_WORDS = 2,
        BRANCH_WORDS = 3,
};

/* The values are stored. */
enum prediction {
        PREDICTION_UNKNOWN,
        PREDICTION_RIGHT,
        PREDICTION_WRONG
};

struct sample {
        /* Since the run began. */
        uint64_t time_ns;
        uint64_t period;
        /* Numbers in the segment's dictionary. */
        uint32_t lane;
        uint32_t task;
        uint32_t node;
        /* Its counts and then its branches start here in the chunk's words. */
        uint32_t first_word;
        uint16_t n_counts;
        uint16_t n_branches;
};

static inline size_t sample_n_words(const struct sample *sample)
{
        return sample->n_counts * COUNT_WORDS + sample->n_branches * BRANCH_WORDS;
}

/* Pages that no sample reaches are never touched, so its size costs nothing. */
struct chunk {
        size_t n_samples;
        size_t n_words;
        struct sample samples[CHUNK_MAX_SAMPLES];
        uint64_t words[CHUNK_MAX_WORDS];
};

/* Free it with free(). NULL without memory. */
struct chunk *chunk_new(void);

/* Whether one more sample is sure to fit. */
bool chunk_has_room(const struct chunk *chunk);
/* Puts a copy in its place by time, and gives the room for its words. */
uint64_t *chunk_add(struct chunk *chunk, const struct sample *sample);

/* Adds the stored form to out, and empties the chunk. */
int chunk_pack(struct chunk *chunk, const struct dictionary *dictionary, struct buffer *out,
               ZSTD_CCtx *compressor);
/* Replaces the chunk's samples. -EBADMSG for damaged data. */
int chunk_unpack(struct chunk *chunk, const struct dictionary *dictionary, struct cursor packed);
