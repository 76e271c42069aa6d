/* The order of the protocol's words for the quality of a count. */
#pragma once

#include "proto/util.h"

/* Higher is worse. One that is new to this pmuctl is the worst. */
static inline size_t quality_rank(const char *quality)
{
        static const char *const best_first[] = { "exact", "scaled", "partial", "not_counted" };

        return (size_t)name_find(best_first, ARRAY_SIZE(best_first), quality);
}

static inline const char *quality_worse(const char *a, const char *b)
{
        return quality_rank(a) > quality_rank(b) ? a : b;
}
