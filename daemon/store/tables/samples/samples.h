/* A run's samples in the store. The rules of store.h hold here too. */
#pragma once

#include "daemon/sampling/format/batch.h"
#include "daemon/sampling/profile/listing.h"
#include "daemon/sampling/profile/verdict.h"
#include "daemon/store/store.h"

/* It stays in memory if it fails, and is tried again until it succeeds. */
int store_add_samples(struct store *store, uint64_t session, uint32_t run,
                      struct sample_batch *batch);

/* What both kinds of page begin with. */
struct sample_page {
        /* The run, for its events. */
        struct result *result;
        /* Retention has removed the samples before this. */
        uint64_t trimmed_ns;
        /* 0 on the last page. */
        uint64_t next;
        /* One of the two. */
        struct sample_listing listing;
        struct profile_rows profile;
        /* With a profile. */
        struct verdict verdict;
};

struct sample_query {
        /* Only its filter matters to a listing. */
        struct profile_query what;
        bool is_profile;
        /* For a listing. */
        bool has_places;
        bool is_distinct;
        /* The last page's next, or 0. */
        uint64_t cursor;
        size_t limit;
};

/* Samples that an operator recorded are denied to a viewer who does not see all. */
/* Gives a struct sample_page. */
int store_samples(struct store *store, struct viewer viewer, const struct session_ref *ref,
                  const struct sample_query *query, store_answered *done, void *context);
