/* Several runs of one session, and what they come to. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/measure/spread.h"

struct statistics {
        struct {
                struct summary *elapsed_ns;
                JSON_ARRAY(struct summary) events, metrics;
        } keys;
};

/* The result of the last of several runs, with them all and their statistics added. */
struct repeated {
        struct {
                JSON_ARRAY(struct rpc_result) runs;
                struct statistics *statistics;
        } keys;
        struct rpc_result *base;
};

struct repeated *repeated_new(JSON_ARRAY(struct rpc_result) runs);

/* turns.c: runs that each count one turn of the groups, and what they come to together. */

/*
 * Says of each event and metric which runs gave it. A metric whose events were in different runs
 * is worked out from their means.
 */
void repeated_join_turns(struct repeated *repeated, const struct rpc_plan *plan);

/* Sets each metric's `over_threshold`, by the means of its events. */
void repeated_judge(struct repeated *repeated, const struct rpc_plan *plan);

/* topdown.c: stat --topdown: where the pipeline's slots go, as a tree of shares. */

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
