/* stat --topdown: where the pipeline's slots go, as a tree of shares. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/measure/statistics.h"

/* A metric's definition, with what was measured of it. */
struct topdown_node {
        struct {
                struct json_text *name, *parent, *unit, *quality, *reason;
                struct json_integer *level;
                struct json_real *value;
                struct json_flag *over_threshold, *combined;
                JSON_ARRAY(struct json_text) sample_with;
                JSON_ARRAY(struct json_integer) from_runs;
        } keys;
};

/* Adds the tree's metrics to the config, and gives its nodes, each followed by its children. */
int topdown_prepare(struct cli *cli, struct rpc_config *config, uint64_t level,
                    JSON_ARRAY(struct topdown_node) *ret, struct error *err);
/* Takes the values from the statistics of several runs, or with NULL for those from the result. */
void topdown_fill(JSON_ARRAY(struct topdown_node) nodes, const struct rpc_result *result,
                  const struct statistics *statistics);
void topdown_print(FILE *out, JSON_ARRAY(struct topdown_node) nodes,
                   const struct rpc_config *config);
