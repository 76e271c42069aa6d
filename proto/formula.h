/*
 * Arithmetic over events, in perf's expression language and with "[EVENT]" besides. A definition
 * names its events. A run's formula is bound: it has their indexes between the brackets, and needs
 * nothing but counts to be evaluated.
 */
#pragma once

#include "proto/error.h"

enum {
        FORMULA_MAX_BYTES = 16 << 10,
        FORMULA_MAX_DEPTH = 64,
        /* The metrics that one is made of, directly or not. */
        FORMULA_MAX_STEPS = 256,
};

#define NO_NODE UINT32_MAX

enum formula_op {
        /* These take no operand. */
        OP_NUMBER,
        OP_SECONDS,
        /* "[cycles]". */
        OP_EVENT,
        /* A metric, or an event as perf spells it. */
        OP_NAME,
        /* "#num_cores". */
        OP_CONSTANT,
        OP_SOURCE_COUNT,
        OP_HAS_EVENT,
        OP_IS_CPUID,
        /* One operand. */
        OP_PARENTHESES,
        OP_NEGATE,
        /* Two, as a call. */
        OP_MIN,
        OP_MAX,
        OP_D_RATIO,
        /* Two, around the operator. */
        OP_OR,
        OP_XOR,
        OP_AND,
        OP_LESS_OR_EQUAL,
        OP_GREATER_OR_EQUAL,
        OP_EQUAL,
        OP_NOT_EQUAL,
        OP_LESS,
        OP_GREATER,
        OP_ADD,
        OP_SUBTRACT,
        OP_MULTIPLY,
        OP_DIVIDE,
        OP_MODULO,
        /* Three: "a if b else c". */
        OP_IF,
};

struct formula_value {
        /* NaN if it is unknown. */
        double number;
        /* The greatest among the events that it comes from. */
        int doubt;
        /* Of the first unknown one among those, or NULL. */
        const char *reason;
};

struct formula_node {
        enum formula_op op;
        /* Earlier nodes, and then NO_NODE. */
        uint32_t operands[3];
        /* In the formula's text: the number, the name or the operator. */
        const char *text;
        size_t size;
        struct formula_value value;
};

/* Starts zeroed, and points into its text. */
struct formula {
        struct formula_node *nodes;
        size_t n_nodes;
        uint32_t root;
        /* NO_NODE unless a bound formula has one. */
        uint32_t threshold;
};

int formula_parse(struct formula *ret, const char *text, struct error *err);
/* "STEP; STEP; VALUE ~ THRESHOLD", where "$0" is the first step. Only the value must be there. */
int formula_parse_bound(struct formula *ret, const char *text, struct error *err);
void formula_clear(struct formula *formula);
DEFINE_CLEAR(struct formula, formula_clear)

struct formula_inputs {
        struct formula_value (*event)(size_t index, void *context);
        void *context;
        double seconds;
};

/* Of a bound formula. It is unknown if one of the events that it comes from is. */
struct formula_value formula_evaluate(struct formula *formula, const struct formula_inputs *inputs);
/* What the last evaluation made of it: 1 or 0. NaN if there is none, or it or the value is unknown.
 */
double formula_threshold(const struct formula *formula);

/* NaN if a divisor is 0, it overflows, or it depends on an operand that is NaN. Not for OP_IF. */
double formula_apply(enum formula_op op, double a, double b);
