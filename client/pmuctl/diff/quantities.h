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

/* What `pmuctl diff --json` prints. */

struct diff_side {
        struct {
                struct json_integer *session;
                struct json_text *name;
                struct rpc_config *config;
                struct rpc_provenance *provenance;
                JSON_ARRAY(struct json_integer) runs;
                /* How many older runs there are, and how many are under way or were cut short. */
                struct json_integer *left_out, *unfinished;
        } keys;
};

struct diff_row {
        struct {
                struct json_text *name, *place, *unit, *verdict;
                struct json_real *scale, *change, *relative_change, *margin;
                struct summary *a, *b;
        } keys;
};

struct diff_warning {
        struct {
                struct json_text *about, *message;
        } keys;
};

struct diff_gate {
        struct {
                struct json_text *name, *direction, *outcome, *reason;
                struct json_real *limit_percent;
        } keys;
};

struct comparison {
        struct {
                struct diff_side *a, *b;
                JSON_ARRAY(struct diff_row) events, metrics, phases, regions, symbols;
                JSON_ARRAY(struct diff_warning) warnings;
                JSON_ARRAY(struct diff_gate) gates;
        } keys;
};

/* The `a` or `b` of a comparison or a row. The second creates it if need be. */
#define side_of(object, side) ((side) == SIDE_A ? field(object, a) : field(object, b))
#define side_object(object, side)                                                                  \
        ((side) == SIDE_A ? field_object(object, a) : field_object(object, b))

JSON_ARRAY(struct diff_row) comparison_rows(const struct comparison *comparison,
                                            enum quantity_kind kind);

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
void quantities_write(struct quantities *quantities, struct comparison *comparison);
