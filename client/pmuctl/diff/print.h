/* A comparison for people: on a terminal, or as Markdown. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/base/options.h"
#include "client/pmuctl/diff/comparison.h"

struct view_options {
        const char *format;
        const char *by;
        bool children;
        uint64_t max_symbols;
};

extern const struct option_spec view_specs[];

/* Fails if the options contradict the common ones. */
int view_check(const struct cli *cli, const struct view_options *view, struct error *err);
/* An empty comparison, whose profiles are to be summed as the options say. */
struct comparison *comparison_new(const struct view_options *view);

/* "A: session 7 (base), 10 runs: ./bench". The caller frees it. */
char *side_describe(const struct diff_side *side);

void comparison_print(FILE *out, const struct view_options *view,
                      const struct comparison *comparison);
