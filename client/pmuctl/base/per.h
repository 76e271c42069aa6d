/* -A and --per-core to --per-node: how finely the counts of CPUs are shown. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/base/options.h"

/* For a const char *, which becomes the protocol's `per`. The second lacks -A. */
extern const struct option_spec per_specs[];
#define group_specs (per_specs + 1)

/* As session_id_call(). It fails if the run cannot be grouped so. per may be NULL. */
int per_call(struct cli *cli, const char *id, const char *per, struct rpc_call call,
             struct error *err);
