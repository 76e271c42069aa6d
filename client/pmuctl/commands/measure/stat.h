/* What record and pmud-perf share with stat. */
#pragma once

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/measure/measurement.h"
#include "client/pmuctl/perf_stat/report.h"

struct stat_options {
        struct config_options config;
        const char *per;
        uint64_t n_repeats;
        uint64_t wait_ns;
        uint64_t delay_ms;
        uint64_t timeout_ns;
        const char *pre;
        const char *post;
        bool syncs;

        uint64_t detail;
        uint64_t n_intervals;
        uint64_t topdown_level;
        bool spreads;
        struct perf_report perf;
};

/* Those beside config_specs and per_specs. The second are not for record. */
extern const struct option_spec stat_specs[];
extern const struct option_spec counting_specs[];

/* Makes the runs, prints the report, and gives the last result. check_plan and ret may be NULL. */
int stat_measure(struct cli *cli, const struct stat_options *options, struct rpc_config *config,
                 char **command, plan_checker *check_plan, struct rpc_result **ret,
                 struct error *err);
