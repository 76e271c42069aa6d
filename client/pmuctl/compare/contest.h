/*
 * Runs commands in rounds, each once a round and in a new random order, and compares each with the
 * first. A command's run and the first command's run of the same round are a pair.
 */
#pragma once

#include "client/pmuctl/compare/launcher.h"
#include "client/pmuctl/diff/gate.h"
#include "client/pmuctl/diff/print.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/measure/sampling.h"

enum {
        /* They go by letter. */
        MAX_COMMANDS = 26,
        MAX_ROUNDS = 10000,
};

struct contest_options {
        struct launch_options launch;
        struct config_options config;
        struct sampling_options sampling;
        struct gate_options gates;
        struct view_options view;
        /* 0: not given. */
        uint64_t n_rounds;
        uint64_t max_time_ns;
        bool has_warmups;
        uint64_t n_warmups;
        uint64_t wait_ns;
};

/* What `pmuctl compare --json` prints. */
struct contest_result {
        struct {
                JSON_ARRAY(struct comparison) comparisons;
                struct json_integer *pairs;
                /* decided, repeats, max_time, max_pairs, interrupted or error. */
                struct json_text *ending;
                /* The worst of any gate, or null without one. */
                struct json_text *outcome;
        } keys;
};

/* Whether the options ask for profiles. */
bool contest_profiles(const struct contest_options *options);

/* Gives a result even with an error, if a round was completed. texts end with NULL. */
int contest_run(struct cli *cli, const struct contest_options *options, char **texts,
                struct contest_result **ret, struct error *err);
