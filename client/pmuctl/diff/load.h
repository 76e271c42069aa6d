#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/diff/quantities.h"

enum {
        MAX_COMPARED_RUNS = 1000,
};

/*
 * Reads the one run or the range that the text names, or else the session's newest runs, and
 * describes them as that side of the comparison. Profiles go by its `by` and `children`.
 */
int side_load(struct cli *cli, const char *text, struct quantities *quantities, enum side side,
              struct comparison *comparison, struct error *err);

/* Its two halves, for one run. */
void side_add_run(struct diff_side *description, const struct rpc_session_detail *run);
int run_observe(struct cli *cli, const struct rpc_session_detail *run,
                struct quantities *quantities, enum side side, struct comparison *comparison,
                struct error *err);
