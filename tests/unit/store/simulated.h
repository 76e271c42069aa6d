/* Counts like those of the six basic software events on a busy machine, from a seed. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/model/series.h"
#include "tests/unit/unit.h"

enum {
        SIMULATED_EVENTS = 6
};

struct simulated {
        uint64_t seed;
        uint64_t interval_ns;
        uint64_t n_intervals;
        /* Its totals follow the intervals. */
        struct result *result;
};

/* Run 1 of the session, begun now. */
struct simulated simulated_new(uint64_t session, size_t n_cpus, uint64_t interval_ns);
void simulated_clear_cleanup(struct simulated *simulated);
struct series *simulated_next(struct simulated *simulated, size_t n_intervals);

void assert_counts_equal(const struct count *a, const struct count *b, size_t n);
