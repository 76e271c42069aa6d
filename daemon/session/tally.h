/* Turns rising readings into one run's counts: from its own baseline, extrapolated, and graded. */
#pragma once

#include "daemon/pmu/site.h"

struct tally_cell {
        struct reading base;
        /* Time spent waiting for a counter, which the next span in which it runs stands for. */
        uint64_t carry_ns;
        bool gapped;
};

/* Every span is added to all three grids, which is why intervals and phases sum to the totals. */
struct tally {
        size_t n_cells;
        struct tally_cell *cells;
        /* Borrowed. */
        struct count *totals;
        /* Since the last drain, and since the last mark. */
        struct count *interval;
        struct count *phase;
};

int tally_init(struct tally *tally, struct count *totals, size_t n_cells);
void tally_clear(struct tally *tally);

/* What was counted before now is not this run's. */
void tally_rebase(struct tally *tally, const struct reading *readings);
/* Adds what was counted since the last fold. The last one settles time that is still carried. */
void tally_fold(struct tally *tally, const struct reading *readings, bool last);
/* Settles carried time at the phase's own rate, so that the next phase does not get it. */
void tally_settle_phase(struct tally *tally);
/* Adds a span in which nothing was counted. */
void tally_skip(struct tally *tally);

/* Empties the interval or the phase. */
void tally_restart(const struct tally *tally, struct count *grid);

/* A whole reading as one span. */
struct count reading_count(const struct reading *reading);

void tally_save(const struct tally *tally, struct buffer *out);
void tally_restore(struct tally *tally, struct cursor *in);
