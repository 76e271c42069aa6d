/* What every unit test starts with. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/util.h"

#define assert_contains(text, part)                                                                \
        do {                                                                                       \
                if (!strstr(text, part))                                                           \
                        fail_msg("\"%s\" lacks \"%s\"", text, part);                               \
        } while (0)

/* SplitMix64, so that a property test repeats from its seed. */
static inline uint64_t random_next(uint64_t *seed)
{
        uint64_t x = *seed += UINT64_C(0x9e3779b97f4a7c15);

        x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
        x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
        return x ^ x >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
        return random_next(seed) % bound;
}
