/* The stacks of both sides in one tree, for a differential flame graph. */
#pragma once

#include "client/pmuctl/diff/comparison.h"
#include "client/pmuctl/export/call_tree.h"

/* Starts zeroed. */
struct stacks {
        struct call_tree tree;
        /* The first that A samples. */
        char *event;
        size_t n_runs[N_SIDES];
        /* Under `notes`, as in an export. */
        struct export_info *notes;
};

void stacks_clear(struct stacks *stacks);
DEFINE_CLEAR(struct stacks, stacks_clear)

/* It fails if the run does not sample the event. */
int stacks_add_run(struct stacks *stacks, struct cli *cli, const struct rpc_session_detail *run,
                   const struct diff_side *description, enum side side, struct error *err);

/* As SVG, once the comparison is complete. */
void stacks_print(struct stacks *stacks, const struct comparison *comparison, FILE *out);
