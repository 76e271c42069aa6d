/* Everything that two sessions measured, lined up by name and summed up over their runs. */
#pragma once

#include "client/pmuctl/diff/comparison.h"

/* One number of one run. Those with the same first four members are added up. */
struct observation {
        enum quantity_kind kind;
        /* The event or metric. */
        const char *name;
        /* How many before it in the run have that name. */
        size_t repeat;
        /* The phase, region or symbol, else NULL. */
        const char *place;

        const char *unit;
        double scale;
        /* NAN if unknown. */
        double value;
        /* What the value is a share of. 0 or NAN: nothing. */
        double whole;
        /* For QUANTITY_PER_UNIT. They are added up too, and then divide the value. */
        double units;
        const char *quality;
        const char *reason;
};

struct quantities;

struct quantities *quantities_new(void);
void quantities_free(struct quantities *quantities);
DEFINE_CLEANUP(struct quantities, quantities_free)

void quantities_observe(struct quantities *quantities, enum side side,
                        const struct observation *observation);
/* Says that the run has a profile of this event, so that a symbol without samples is a true 0. */
void quantities_note_profile(struct quantities *quantities, enum side side, const char *event);
void quantities_end_run(struct quantities *quantities, enum side side, int64_t started_at_us);

/*
 * These give the comparison a row for each quantity, in place of those that it had. Its sides must
 * be described. The first compares means. The second takes the runs as pairs, in their order.
 */
void quantities_write_means(struct quantities *quantities, struct comparison *comparison);
void quantities_write_pairs(struct quantities *quantities, enum stopping stopping,
                            struct comparison *comparison);

/* Fills only `symbols`, from runs that were made for their profiles. */
void quantities_write_symbols(struct quantities *quantities, struct comparison *comparison);
