/* A number that says how good it is. */
#pragma once

#include "proto/util.h"

/* Best first. The values are stored, so they must not change. */
enum quality {
        QUALITY_EXACT,
        QUALITY_SCALED,
        QUALITY_PARTIAL,
        QUALITY_NOT_COUNTED,
        QUALITY_UNSUPPORTED,
        /* The event has no place here, such as an uncore event on most CPUs. Never shown. */
        QUALITY_ABSENT,
};

extern const char *const quality_names[QUALITY_ABSENT + 1];

struct count {
        /* Extrapolated, and before the event's scale. 0 where it is not known. */
        uint64_t value;
        uint64_t raw;
        uint64_t enabled_ns;
        uint64_t running_ns;
        enum quality quality;
};

/* What every sum starts from. */
#define COUNT_EMPTY ((struct count){ .quality = QUALITY_ABSENT })

static inline bool count_is_known(const struct count *count)
{
        return count->quality <= QUALITY_PARTIAL;
}

/* Adds a later span of the same counter. */
void count_extend(struct count *sum, const struct count *later);
/* Takes an earlier span out of a sum. What is left is taken to be no better than the sum was. */
void count_remove(struct count *sum, const struct count *earlier);
/* Adds another count of the same span. */
void count_include(struct count *sum, const struct count *part);
/* The sum of n counts of the same span, such as those of each CPU. */
struct count count_combine(const struct count *counts, size_t n);
