/*
 * Samples summed as `perf report` sums them. Unlike session.profile, it goes by the name that a
 * thread had at each sample, and keeps the stacks behind each row.
 */
#pragma once

#include "client/pmuctl/perf_data/samples.h"

enum sort_key {
        SORT_COMM,
        SORT_PID,
        SORT_DSO,
        SORT_SYMBOL,
        N_SORT_KEYS
};

/* Equal texts, and equal functions, are equal pointers. None of the keys has padding. */
struct function {
        const char *object;
        const char *symbol;
        /* Without a symbol: where it begins if that is known, and else the sampled offset. */
        uint64_t offset;
};

struct owner {
        uint64_t event;
        int64_t tid;
        const char *comm;
};

struct weight {
        uint64_t n_samples;
        uint64_t period;
};

struct summed_stack {
        struct weight weight;
        size_t n_frames;
        struct owner owner;
        /* Innermost first. */
        const struct function *frames[];
};

struct stack_use {
        const struct summed_stack *stack;
        /* The row's frame: the innermost if it can be, and else its outermost. */
        size_t frame;
};

struct histogram_row {
        struct weight self;
        uint64_t total_period;
        struct stack_use *uses;
        size_t n_uses;

        /* What is not sorted by is 0. */
        struct row_key {
                struct owner owner;
                const char *object;
                const struct function *function;
        } key;
};

/* Set the first paragraph, and zero the rest. */
struct histogram {
        /* A bit for each enum sort_key. */
        unsigned keys;
        /* Callers get rows too. */
        bool has_children;

        struct histogram_row **rows;
        size_t n_rows;
        struct weight totals[LIMIT_EVENTS];

        /* Trees of search.h. */
        void *texts, *functions, *stack_tree, *row_tree;
        struct buffer scratch;
};

void histogram_clear(struct histogram *histogram);

/* Leaves the rows in falling order of their weight. */
int histogram_read(struct histogram *histogram, struct source *source, struct error *err);

/* What perf sorts and limits by. */
static inline uint64_t histogram_row_weight(const struct histogram *histogram,
                                            const struct histogram_row *row)
{
        return histogram->has_children ? row->total_period : row->self.period;
}

/* Its symbol, safe for a terminal, or its offset in so many digits. The caller frees it. */
char *function_name(const struct function *function, int n_digits);

/* graph.c: the call graph that `perf report --stdio` draws below a row. */

struct graph_layout {
        /* Branches with a smaller share of the event are left out. */
        double min_percent;
        /* The row begins with its function, so the graph does not. */
        bool omits_first;
};

void graph_print(FILE *out, const struct histogram *histogram, const struct histogram_row *row,
                 const struct graph_layout *layout);
