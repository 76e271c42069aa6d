/* What a recording hands to the store at a time, in stored form. */
#pragma once

#include "proto/buffer.h"

/* It has samples, names or both. */
struct sample_batch {
        /* Both count from 1 within the run. */
        uint64_t number;
        uint64_t segment;
        /* The times of the first and the last sample. */
        uint64_t first_ns;
        uint64_t last_ns;
        /* It may hold kernel addresses, or samples of others' processes. */
        bool restricted;
        struct buffer dictionary;
        struct buffer samples;
        struct buffer names;
};

static inline size_t sample_batch_bytes(const struct sample_batch *batch)
{
        return batch->dictionary.size + batch->samples.size + batch->names.size;
}

static inline void sample_batch_free(struct sample_batch *batch)
{
        if (!batch)
                return;

        buffer_clear(&batch->dictionary);
        buffer_clear(&batch->samples);
        buffer_clear(&batch->names);
        free(batch);
}
DEFINE_CLEANUP(struct sample_batch, sample_batch_free)
