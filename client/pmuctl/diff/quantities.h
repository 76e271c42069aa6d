/* Everything that two sessions measured, lined up by name and summed up over their runs. */
#pragma once

#include "client/pmuctl/measure/spread.h"

enum side {
        SIDE_A,
        SIDE_B,
        N_SIDES,
};

enum quantity_kind {
        QUANTITY_EVENT,
        QUANTITY_METRIC,
        QUANTITY_PHASE,
        QUANTITY_REGION,
        QUANTITY_SYMBOL,
        N_QUANTITY_KINDS,
};

/* The keys under which a comparison lists them. */
extern const char *const side_keys[N_SIDES];
extern const char *const quantity_keys[N_QUANTITY_KINDS];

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
void quantities_end_run(struct quantities *quantities, enum side side);

/* Adds a row for each to the comparison, the symbols by falling size of their change. */
void quantities_write(struct quantities *quantities, struct json_object *comparison);
