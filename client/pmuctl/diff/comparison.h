/* What `pmuctl diff --json` prints, and `pmuctl compare --json` for each command but the first. */
#pragma once

#include "client/pmuctl/diff/paired.h"
#include "client/pmuctl/text/format.h"

enum side {
        SIDE_A,
        SIDE_B,
        N_SIDES,
};

enum quantity_kind {
        QUANTITY_EVENT,
        QUANTITY_METRIC,
        QUANTITY_PER_UNIT,
        QUANTITY_PHASE,
        QUANTITY_REGION,
        /* Or an object, a process or a stack. */
        QUANTITY_SYMBOL,
        N_QUANTITY_KINDS,
};

struct diff_side {
        struct {
                /* What messages call it: A, B, C and so on. */
                struct json_text *letter;
                struct json_integer *session, *profile_session;
                struct json_text *name, *file;
                struct rpc_config *config;
                struct rpc_provenance *provenance;
                JSON_ARRAY(struct json_integer) runs;
                /* How many older runs there are, and how many are under way or were cut short. */
                struct json_integer *left_out, *unfinished;
                /* For a side that is a time range of one run. */
                struct json_integer *from_ns, *to_ns;
        } keys;
};

struct diff_row {
        struct {
                struct json_text *name, *place, *unit, *verdict;
                /* `margin` is for the difference of the means. */
                struct json_real *scale, *change, *relative_change, *margin;
                /* From pairs, the interval of `relative_change`. What is infinite is null. */
                struct json_real *low, *high;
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
                /* It is undecided, and more pairs could decide it. */
                struct json_flag *needs_more;
        } keys;
};

struct comparison {
        struct {
                struct diff_side *a, *b;
                JSON_ARRAY(struct diff_row) events, metrics, per_unit, phases, regions, symbols;
                /* What the rows of `symbols` are, and whether they include what each called. */
                struct json_text *by;
                struct json_flag *children;
                JSON_ARRAY(struct diff_warning) warnings;
                JSON_ARRAY(struct diff_gate) gates;
                /* The name of the event that shows the change with least doubt. */
                struct json_text *steadiest;
        } keys;
};

/* The `a` or `b` of a comparison or a row. The second creates it if need be. */
#define side_of(object, side) ((side) == SIDE_A ? field(object, a) : field(object, b))
#define side_object(object, side)                                                                  \
        ((side) == SIDE_A ? field_object(object, a) : field_object(object, b))
#define side_letter(comparison, side) field_text(side_of(comparison, side), letter)

JSON_ARRAY(struct diff_row) comparison_rows(const struct comparison *comparison,
                                            enum quantity_kind kind);
/* The first with that name and place, which may be NULL. */
struct diff_row *comparison_find(const struct comparison *comparison, enum quantity_kind kind,
                                 const char *name, const char *place);

/* Whether both sides have units of work, and their means are over 1% apart. */
bool comparison_differs_in_units(const struct comparison *comparison);

/* NAME or NAME@PLACE, as a gate spells it. The caller frees it. */
char *row_gate_name(const struct diff_row *row);
/* `relative_change`, with its infinities. */
double row_relative_change(const struct diff_row *row);
/* Whether it was estimated from pairs. */
bool row_is_paired(const struct diff_row *row);
/* Its relative change and interval, with its infinities, and "+1.2% to +3.4%". */
struct estimate row_estimate(const struct diff_row *row);
struct figure row_format_interval(const struct diff_row *row);
/* Whether its verdict is `higher` or `lower`. */
bool row_has_changed(const struct diff_row *row);

/* A fraction as "+1.2%". */
struct figure format_change(double relative);

/* verdict.c: the word for how sure a change is. */

/* From the row's `change` and `margin`. alternate: the sides took turns, so drift hit both. */
const char *verdict_of_means(const struct comparison *comparison, const struct diff_row *row,
                             bool alternate);
const char *verdict_of_pairs(struct estimate estimate);

/* rank.c: which rows tell most about a change. */

/* Sorts `symbols` by the falling size of their change. */
void symbols_rank(struct comparison *comparison);

/* For a comparison from pairs: the row of its first failed gate, or NULL. */
const struct diff_row *comparison_failed_row(const struct comparison *comparison);
/* Sets `steadiest`, if some event shows the change of that row, or else of the time. */
void steadiest_find(struct comparison *comparison);

/* warnings.c */

/* Lists under `warnings` whatever makes the two sides of a comparison less than comparable. */
void warnings_add(struct comparison *comparison);
