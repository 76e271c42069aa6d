/* What record shares with stat. */
#pragma once

#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/measure/measurement.h"

struct stat_options {
        struct config_options config;
        bool per_cpu;
        uint64_t n_repeats;
        uint64_t wait_ns;
};

/* Those beside config_specs. */
extern const struct option_spec stat_specs[];

/* Makes the runs, prints the report, and gives the last result. check_plan and ret may be NULL. */
int stat_measure(struct cli *cli, const struct stat_options *options, struct rpc_config *config,
                 char **command, plan_checker *check_plan, struct rpc_result **ret,
                 struct error *err);
