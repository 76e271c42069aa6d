#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/diff/quantities.h"

enum {
        MAX_COMPARED_RUNS = 1000,
};

/* Reads the one run that an ID names, or else the session's newest runs, and describes them. */
int side_load(struct cli *cli, const char *id, struct quantities *quantities, enum side side,
              struct diff_side *description, struct error *err);
