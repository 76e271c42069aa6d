/* The options that say how to sample, and what they make of a config's events. */
#pragma once

#include "client/pmuctl/base/field.h"
#include "client/pmuctl/base/options.h"

struct sampling_options {
        uint64_t frequency_hz;
        uint64_t period;
        bool callchain;
        /* From --call-graph: NULL and 0 where it does not say. */
        const char *unwind;
        uint64_t stack_bytes;
        bool branches;
        bool short_lived;
        bool off_cpu;
        uint64_t buffer_kb;
        const char *timebase;
};

extern const struct option_spec sampling_specs[];

int sampling_max_frequency(uint64_t *ret_hz, struct error *err);

/* A session whose sampled events are all unsupported would run, but be no recording. */
int sampling_check_plan(const struct rpc_plan *plan, struct error *err);

/* Says how the stacks are found, for each event that left that to the daemon. */
void note_unwinding(const struct rpc_config *config, const struct rpc_plan *plan);

/* Makes a config from config_from_options() sample. If it names no event, the daemon chooses. */
int sampling_apply(const struct sampling_options *options, struct rpc_config *config,
                   struct error *err);
