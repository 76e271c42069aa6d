/* The options that choose among a run's samples. */
#pragma once

#include "client/pmuctl/base/field.h"
#include "client/pmuctl/base/options.h"

struct filter_options {
        const char *event;
        const char *cpus;
        /* Text, since 0 is a pid too: the idle task's. */
        const char *pid;
        const char *tid;
        const char *cgroup;
        /* Not among filter_specs, since it is only for profiles. */
        bool wall;
};

extern const struct option_spec filter_specs[];

bool filter_is_given(const struct filter_options *filter);

/* In these, run is an answer of session.get. */
bool run_is_sampled(const struct rpc_session_detail *run);
bool run_has_stacks(const struct rpc_session_detail *run);
/* The event off-cpu, or NULL unless it is sampled. */
struct rpc_event_count *run_find_off_cpu(const struct rpc_session_detail *run);
bool run_has_cgroups(const struct rpc_session_detail *run);
/* "a, b", without the event at index except. The caller frees the text. */
char *run_sampled_names(const struct rpc_session_detail *run, size_t except);

/* Adds the params of session.samples. It fails if the run samples nothing. */
int filter_to_params(const struct filter_options *filter, const struct rpc_session_detail *run,
                     struct rpc_params *params, struct error *err);
/* Shares of several events cannot be summed. Unless params name one or ask for wall time, this
 * takes the one that an always-on profile goes by, or else the first. */
void filter_choose_event(const struct rpc_session_detail *run, struct rpc_params *params);
