/*
 * The records of a perf.data. pmud keeps names and mappings with each sample, and perf learns of
 * them from records of their own. So those are made up, just before the sample that needs them.
 */
#pragma once

#include "client/pmuctl/perf_data/samples.h"

/* Starts zeroed. */
struct records {
        struct buffer out;
        /* The section of that feature. */
        struct buffer build_ids;
        /* The address of the kernel's _text in the run, or 0. */
        uint64_t kernel_text;

        /* What a reader has been told, as trees of search.h. */
        void *mappings;
        void *threads;
        void *objects;
        size_t n_told;
        bool has_kernel;
        bool has_withheld;

        /* Some were made up from single addresses. */
        bool lacks_mappings;
        uint64_t n_samples;
};

void records_clear(struct records *records);

/* An id must not be 0. */
static inline uint64_t event_id(size_t event)
{
        return event + 1;
}

/* What the records of an event hold, as in its attr. sample may be NULL. */
uint64_t records_sample_type(const struct perf_sample *sample);

void records_add_sample(struct records *records, const struct perf_sample *sample);
void records_add_lost(struct records *records, size_t event, uint64_t n_lost, uint64_t time_ns);
/* Lets a reader, which sorts by time, go on with what it has. */
void records_end_round(struct records *records);

#define ADD_AS(buffer, type, value) buffer_add(buffer, &(type){ (type)(value) }, sizeof(type))
/* With NULs, of which there is at least one, up to a multiple of 8 bytes. */
void add_padded_text(struct buffer *out, const char *text);
