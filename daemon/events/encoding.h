/* What follows from an encoding's bits, however the event was spelled. */
#pragma once

#include "daemon/events/event.h"

enum {
        /* The config of Intel's slots event, which leads the top-down ones. */
        INTEL_SLOTS = 0x0400,
};

/* Whether its config is in its PMU's own layout, and not a generic event's number. */
static inline bool encoding_is_raw(const struct encoding *encoding)
{
        return encoding->attr.type != PERF_TYPE_HARDWARE &&
               encoding->attr.type != PERF_TYPE_HW_CACHE;
}

/* Whether it takes a counter or a breakpoint register. The others are free to count twice. */
bool encoding_is_scarce(const struct encoding *encoding);
/* One of the FIXED_ counters, or 0. */
uint32_t encoding_fixed_counter(const struct encoding *encoding);
/* Intel times loads only for precise samples. Otherwise such an event opens, and counts 0. */
bool encoding_needs_precision(const struct encoding *encoding);
/* What about it only an operator may ask for, or NULL. */
const char *encoding_restriction(const struct encoding *encoding);
