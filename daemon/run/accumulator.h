/* Turns rising readings into one run's counts: from its own baseline, extrapolated, and graded. */
#pragma once

#include "daemon/count/group_set.h"

struct accumulator_cell {
        struct reading base;
        /* Time spent waiting for a counter, which the next span in which it runs stands for. */
        uint64_t carry_ns;
        bool gapped;
};

/* Every span is added to all three grids, which is why intervals and phases sum to the totals. */
struct accumulator {
        size_t n_cells;
        struct accumulator_cell *cells;
        /* Borrowed. */
        struct count *totals;
        /* Since the last drain, and since the last mark. */
        struct count *interval;
        struct count *phase;
};

int accumulator_init(struct accumulator *accumulator, struct count *totals, size_t n_cells);
void accumulator_clear(struct accumulator *accumulator);

/* What was counted before now is not this run's. */
void accumulator_rebase(struct accumulator *accumulator, const struct reading *readings);
/* Adds what was counted since the last fold. The last one settles time that is still carried. */
void accumulator_fold(struct accumulator *accumulator, const struct reading *readings, bool last);
/* Settles carried time at the phase's own rate, so that the next phase does not get it. */
void accumulator_settle_phase(struct accumulator *accumulator);
/* Adds a span in which nothing was counted. */
void accumulator_skip(struct accumulator *accumulator);

/* Empties the interval or the phase. */
void accumulator_restart(const struct accumulator *accumulator, struct count *grid);

/* A whole reading as one span. */
struct count reading_count(const struct reading *reading);

void accumulator_save(const struct accumulator *accumulator, struct buffer *out);
void accumulator_restore(struct accumulator *accumulator, struct cursor *in);
