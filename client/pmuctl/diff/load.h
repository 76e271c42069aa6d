#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/diff/quantities.h"

enum {
        MAX_COMPARED_RUNS = 1000,
};

/*
 * Reads the one run that an ID names, or else the session's newest runs. Describes the side by
 * `session`, `name`, `config`, `provenance`, `runs` (their numbers), `left_out` (how many older
 * ones there are) and `unfinished` (how many are under way or were cut short).
 */
int side_load(struct cli *cli, const char *id, struct quantities *quantities, enum side side,
              struct json_object *description, struct error *err);
