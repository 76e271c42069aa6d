/* One page of samples, spelled out so that it needs no dictionary or names. */
#pragma once

#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/format/texts.h"

/* They bound the memory of a page, and of its text. */
enum {
        LISTING_MAX_SAMPLES = 2000,
        LISTING_MAX_BYTES = 1 << 20,
        /* The longer such a page, the more its samples have in common. */
        LISTING_MAX_OCCURRENCES = 60000,
};

/* An address in a process, with all that a file for another profiler needs of it. No padding. */
struct listed_place {
        struct frame frame;
        uint64_t address;
        /* The offset at which its function begins, or 0. */
        uint64_t function_start;
        /* Both are 0 where the mapping is not known. */
        uint64_t mapping_start;
        uint64_t mapping_end;
};

struct listed_sample {
        /* Its counts and branches are in the listing's arrays. */
        struct sample sample;
        struct sampler sampler;
        struct task task;
        /* May be NULL. */
        const char *cgroup;
        /* With SAMPLER_PC. The PC is known if the frame has an offset. */
        struct frame frame;
        uint64_t pc;
        /* Its stack, innermost first. */
        size_t first_address;
        size_t n_addresses;
        /* With places: the number of its attr in the listing, or -1. */
        int attr;
};

/* In a distinct listing, a sample is the numbers of what it has in common with others. */
struct occurrence {
        uint64_t time_ns;
        uint64_t period;
        uint32_t listed;
        /* These two count from 1, and are 0 where the event records none. */
        uint32_t pc;
        uint32_t callers;
};

/* Each of these three begins with its key, which means something only within its segment. */
struct listed_function {
        uint64_t segment;
        const char *in_segment[2];
        const char *object;
        /* May be NULL. */
        const char *symbol;
};

struct listed_pc {
        uint64_t segment;
        /* It tells the names that an address has over time apart. */
        uint64_t until_ns;
        struct node node;
        uint64_t address;
        uint32_t function;
        bool is_known;
};

/* A stack, without its first address if that is the sample's pc. */
struct listed_callers {
        uint64_t segment;
        uint64_t node;
        size_t first_address;
        size_t n_addresses;
};

/* Starts zeroed. */
struct sample_listing {
        /* After sample_listing_want_distinct(), the listed samples have no frame and no stack. */
        bool is_distinct;
        struct occurrence *occurrences;
        size_t n_occurrences;
        struct table identities;
        struct table functions;
        struct table pcs;
        struct table callers;

        /* After sample_listing_want_places(), addresses are numbers of places. */
        bool has_places;
        struct table places;
        struct table attrs;

        struct listed_sample *samples;
        size_t n_samples;
        struct sample_count *counts;
        size_t n_counts;
        struct sample_branch *branches;
        size_t n_branches;
        uint64_t *addresses;
        size_t n_addresses;
        struct texts texts;
        /* A rough size of its text. */
        size_t n_bytes;
};

void sample_listing_clear(struct sample_listing *listing);
/* Before the first sample. */
void sample_listing_want_places(struct sample_listing *listing);
void sample_listing_want_distinct(struct sample_listing *listing);

static inline bool sample_listing_is_full(const struct sample_listing *listing, size_t limit)
{
        return listing->n_samples >= MIN(limit, LISTING_MAX_SAMPLES) ||
               listing->n_occurrences >= MIN(limit, LISTING_MAX_OCCURRENCES) ||
               listing->n_bytes >= LISTING_MAX_BYTES;
}

int sample_listing_add(struct sample_listing *listing, const struct segment_view *segment,
                       uint64_t segment_number, const struct chunk *chunk,
                       const struct sample *sample);
