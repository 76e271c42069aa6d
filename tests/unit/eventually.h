#pragma once

#include "tests/unit/unit.h"

#define assert_eventually(condition)                                                               \
        for (uint64_t until_ns = monotonic_ns() + 60 * NS_PER_S; !(condition); usleep(5000))       \
                if (monotonic_ns() > until_ns)                                                     \
        fail_msg("never came true: %s", #condition)
