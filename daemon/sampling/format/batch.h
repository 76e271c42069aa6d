/* What a recording hands to the store at a time, in stored form. */
#pragma once

#include "proto/buffer.h"

/* It has samples, names or both. */
struct sample_batch {
        /* Both rise within the run, from 1. */
        uint64_t number;
        uint64_t segment;
        /* The times of the first and the last sample. */
        uint64_t first_ns;
        uint64_t last_ns;
        /* It may hold kernel addresses, or samples of others' processes. */
        bool restricted;
        /* How long the run's samples stay. 0: as long as its counts. */
        uint64_t keep_ns;
        /* It is a profile's, whose batches are so small that they are worth merging. */
        bool is_frugal;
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
