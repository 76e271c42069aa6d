#pragma once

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
