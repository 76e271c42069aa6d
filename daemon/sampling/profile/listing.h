/* One page of samples, spelled out so that it needs no dictionary. */
#pragma once

#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/format/names.h"

/* They keep the time that the event loop spends on writing a page short. */
enum {
        LISTING_MAX_SAMPLES = 2000,
        LISTING_MAX_BYTES = 1 << 20,
};

struct listed_sample {
        uint64_t time_ns;
        uint64_t period;
        struct lane lane;
        struct task task;
        /* With LANE_PC. The PC is known if the frame has an offset. */
        struct frame frame;
        uint64_t pc;
        /* Its counts, branches and stack start here in the listing's words, in that order. */
        size_t first_word;
        size_t n_counts;
        size_t n_branches;
        size_t n_stack;
};

/* Set names, and zero the rest. */
struct sample_listing {
        struct names *names;
        struct listed_sample *samples;
        size_t n_samples;
        struct buffer words;
        /* A rough size of its text. */
        size_t n_bytes;
};

void sample_listing_clear(struct sample_listing *listing);

static inline bool sample_listing_is_full(const struct sample_listing *listing, size_t limit)
{
        return listing->n_samples >= MIN(limit, LISTING_MAX_SAMPLES) ||
               listing->n_bytes >= LISTING_MAX_BYTES;
}

static inline const uint64_t *sample_listing_words(const struct sample_listing *listing,
                                                   const struct listed_sample *sample)
{
        return listing->words.data ? (const uint64_t *)listing->words.data + sample->first_word
                                   : NULL;
}

int sample_listing_add(struct sample_listing *listing, const struct dictionary *dictionary,
                       const struct chunk *chunk, const struct sample *sample);
