/*
 * Arithmetic over events, such as "100 * [branch-misses] / [branches]". A definition names its
 * events between the brackets; a session's metric has their indexes there.
 */
#pragma once

#include "proto/error.h"

enum {
        FORMULA_MAX_BYTES = 1024,
        FORMULA_MAX_DEPTH = 32,
        FORMULA_MAX_EVENTS = 16,
};

struct formula_inputs {
        /* The value of what stands in one pair of brackets. NaN if it is unknown. */
        double (*event)(const char *text, size_t size, void *context);
        void *context;
        double seconds;
};

/*
 * Gives NaN if any input is NaN, a divisor is 0 or a step overflows. Asks for every event from
 * left to right, whatever their values, and allocates nothing. Fails only for bad syntax.
 */
int formula_evaluate(double *ret, const char *formula, const struct formula_inputs *inputs,
                     struct error *err);

/* Each mention of an event, in order. They point into the formula. */
struct formula_events {
        struct {
                const char *text;
                size_t size;
        } items[FORMULA_MAX_EVENTS];
        size_t n_items;
};

/* Also checks the syntax. */
int formula_find_events(struct formula_events *ret, const char *formula, struct error *err);
