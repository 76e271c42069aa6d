/* A profile's stacks, with their common beginnings merged. page/call_tree.js reads it. */
#pragma once

#include "client/pmuctl/export/source.h"
#include "proto/json_writer.h"

/* What is summed for each stack. */
enum call_column {
        COLUMN_SAMPLES,
        /* The sum of their periods, which sets a frame's width. */
        COLUMN_WEIGHT,
        /* Only in a difference: the two sides' parts of the weight. */
        COLUMN_A,
        COLUMN_B,
        /* Only for threads' time: the parts of the weight that they waited for. */
        COLUMN_BLOCKED,
        COLUMN_PREEMPTED,
        N_COLUMNS,
};

/* A function, or the process at the top of a stack. */
struct function {
        char *name;
        char *object;
        /* One of KINDS in page/flame.js. */
        const char *kind;
        size_t index;
};

struct call_node {
        const struct function *function;
        /* Most have one at most. The others are a tsearch() tree. */
        struct call_node *first_callee;
        void *other_callees;
        /* NULL for the root. */
        struct call_node *caller;
        size_t index;
        size_t depth;
        /* Of the stacks that end here, and of those that pass through or end here. */
        uint64_t self[N_COLUMNS];
        uint64_t total[N_COLUMNS];
};

struct call_tree {
        /* The root is first, and a caller comes before its callees. */
        struct call_node **nodes;
        size_t n_nodes;
        struct function **functions;
        size_t n_functions;
        /* A tsearch() tree. */
        void *functions_by_name;
        bool is_difference;
        bool is_thread_time;
        /* What each of equal spans of time adds to the nodes, as JSON. May be empty. */
        struct buffer slices;
};

/* The tree starts zeroed. */
int call_tree_read(struct call_tree *tree, struct source *source, struct error *err);
/* After that: reads the stacks again in slices, each a whole number of steps long. */
int call_tree_read_slices(struct call_tree *tree, struct source *source, uint64_t step_ns,
                          struct error *err);
void call_tree_clear(struct call_tree *tree);
static inline void call_tree_clear_cleanup(struct call_tree *tree)
{
        call_tree_clear(tree);
}

/*
 * A difference is built by hand instead, of functions that go by name alone. Both create the node
 * if need be. Add to its samples and its side, and at the end say what each side is to be divided
 * by.
 */
struct call_node *call_tree_root(struct call_tree *tree);
struct call_node *call_tree_callee(struct call_tree *tree, struct call_node *caller,
                                   const char *name);
void call_tree_end_difference(struct call_tree *tree, double a_divisor, double b_divisor);

/* Adds its members to an open object. */
void call_tree_write(const struct call_tree *tree, struct json_writer *json);
