#pragma once

#include "daemon/model/count.h"
#include "tests/unit/unit.h"

#define assert_count(actual, expected_value, expected_quality)                                     \
        do {                                                                                       \
                struct count count_ = (actual);                                                    \
                assert_int_equal(count_.quality, expected_quality);                                \
                assert_int_equal(count_.value, expected_value);                                    \
        } while (0)
