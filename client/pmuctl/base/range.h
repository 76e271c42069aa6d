/* The options that choose a span of a run. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/base/options.h"

/* A time since the run began, or one on the clock. */
struct bound {
        bool given;
        bool on_clock;
        uint64_t offset_ns;
        int64_t clock_us;
};

struct range_options {
        struct bound from;
        struct bound to;
};

/* For a struct bound, as --from reads it. */
option_setter option_bound;

/* --from, --to, --since and --until. */
extern const struct option_spec range_specs[];

static inline bool range_is_given(const struct range_options *range)
{
        return range->from.given || range->to.given;
}

static inline bool range_is_on_clock(const struct range_options *range)
{
        return range->from.on_clock || range->to.on_clock;
}

/* What to tell if the range begins before the run did, or else NULL. The caller frees it. */
char *range_describe_late_start(const struct range_options *range,
                                const struct rpc_session_detail *result);

/* Sets `from_ns` and `to_ns`, where they were given, for the run whose result this is. */
int range_to_params(const struct range_options *range, const struct rpc_session_detail *result,
                    struct rpc_params *params, struct error *err);

/*
 * Moves those two, for session.series, so that each cuts at the nearest edge of an interval. It
 * goes by their ends, which are a little late: 10 s to 20 s would give the counts of 9 s to 19 s.
 */
int range_round_to_intervals(struct cli *cli, const struct rpc_session_detail *run,
                             struct rpc_params *params, struct error *err);
