/* From the kernel's totals to what was counted between two of them. */
#pragma once

#include "client/lib/pmud.h"
#include "client/lib/self/cpu.h"

/* How to take the time for which an event was enabled and did not run. */
struct sharing {
        /* So much is only the time between the reads of its counters. */
        uint64_t skew_ns;
        /* Scaled, or partial for an event that some types of core lack. */
        enum pmud_quality quality;
};

ALWAYS_INLINE uint64_t count_idle_ns(const struct pmud_count *count)
{
        return count->enabled_ns - count->running_ns;
}

/* The times of a page may be older than those of an earlier system call. */
ALWAYS_INLINE struct pmud_count count_between(const struct pmud_count *from,
                                              const struct pmud_count *to,
                                              const struct sharing *sharing)
{
        uint64_t idle_ns = counter_rise(count_idle_ns(from), count_idle_ns(to));
        struct pmud_count span = {
                .raw = to->raw - from->raw,
                .running_ns = counter_rise(from->running_ns, to->running_ns),
                .quality = MAX(from->quality, to->quality),
                .method = to->method,
        };

        if (unlikely(span.quality >= PMUD_QUALITY_NOT_COUNTED))
                return (struct pmud_count){ .quality = span.quality, .method = span.method };

        span.enabled_ns = span.running_ns;
        if (likely(idle_ns == 0) || (span.running_ns > 0 && idle_ns <= sharing->skew_ns))
                return span;

        span.enabled_ns += idle_ns;
        span.quality = span.running_ns == 0 && span.raw == 0 ? PMUD_QUALITY_NOT_COUNTED
                                                             : MAX(span.quality, sharing->quality);
        return span;
}
