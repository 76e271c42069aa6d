#include "client/pmuctl/base/range.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/base/times.h"
#include "client/pmuctl/text/format.h"
#include "proto/timestamp.h"

int option_bound(void *member, const char *value, struct error *err)
{
        struct bound *bound = member;

        bound->given = true;
        bound->on_clock = duration_parse(value, &bound->offset_ns) < 0;
        if (bound->on_clock && moment_parse(value, wall_clock_us(), &bound->clock_us) < 0) {
                error_hint(err, "Write it like 90s (into the run), 03:00 or '2026-01-31 12:00'.");
                return error_set(err, ERROR_USAGE, "'%s' is not a time", value);
        }
        return 0;
}

static int option_ago(void *member, const char *value, struct error *err)
{
        struct bound *bound = member;

        *bound = (struct bound){ .given = true, .on_clock = true };
        return option_past(&bound->clock_us, value, err);
}

#define AT(member) offsetof(struct range_options, member)

const struct option_spec range_specs[] = {
        { 0, "from", "TIME", option_bound, AT(from),
          "begin this far into the run (90s), or at 03:00" },
        { 0, "to", "TIME", option_bound, AT(to), "end there" },
        { 0, "since", "TIME", option_ago, AT(from), "begin this long ago (2h), or at 03:00" },
        { 0, "until", "TIME", option_ago, AT(to), "end then" },
        { 0 },
};

static uint64_t bound_offset_ns(const struct bound *bound, int64_t started_at_us)
{
        if (!bound->on_clock)
                return bound->offset_ns;

        uint64_t offset_us = (uint64_t)MAX(bound->clock_us - started_at_us, 0);
        return MIN(offset_us, INT64_MAX / NS_PER_US) * NS_PER_US;
}

char *range_describe_late_start(const struct range_options *range,
                                const struct rpc_session_detail *result)
{
        const char *started_at = field_text(result, started_at);
        int64_t started_at_us;

        /* Times are shown in whole seconds, so one that was copied from a table is not early. */
        if (!range->from.on_clock || timestamp_parse(started_at ?: "", &started_at_us) < 0 ||
            range->from.clock_us / US_PER_S >= started_at_us / US_PER_S)
                return NULL;
        return string_format("the run began only at %s, after the start of the range; "
                             "'pmuctl sessions --until TIME' finds earlier ones",
                             format_time(started_at).text);
}

int range_to_params(const struct range_options *range, const struct rpc_session_detail *result,
                    struct rpc_params *params, struct error *err)
{
        int64_t started_at_us;

        if (!range_is_given(range))
                return 0;
        if (timestamp_parse(field_text(result, started_at) ?: "", &started_at_us) < 0)
                return error_set(err, ERROR_BAD_STATE, "the session has not run yet");

        uint64_t from_ns = bound_offset_ns(&range->from, started_at_us);
        uint64_t to_ns = bound_offset_ns(&range->to, started_at_us);

        if (range->to.on_clock && to_ns == 0)
                error_hint(err, "Name an earlier run as ID.RUN, or find the session of that time "
                                "with 'pmuctl sessions --until TIME'.");
        if (range->to.given && to_ns <= from_ns)
                return error_set(err, ERROR_USAGE, "the range ends before %s",
                                 from_ns > 0 ? "it begins" : "the run began");

        if (range->from.given)
                field_set_number(params, from_ns, from_ns);
        if (range->to.given)
                field_set_number(params, to_ns, to_ns);
        return 0;
}

/* The daemon goes by the ends of intervals, so a bound in the first half of one can stay. */
static int round_bound(struct cli *cli, const struct rpc_session_detail *run, uint64_t *bound_ns,
                       struct error *err)
{
        CLEANUP_JSON struct rpc_params *query = session_params(run);
        CLEANUP_JSON struct rpc_session_series *page = NULL;

        if (*bound_ns == 0 || *bound_ns >= field_number(run, elapsed_ns))
                return 0;

        field_set_number(query, from_ns, *bound_ns);
        field_set_number(query, limit, 1);
        field_set_flag(query, cpus, false);
        int r = cli_call(cli, RPC(session.series, query, &page), err);
        if (r < 0)
                return r;

        const struct rpc_interval *interval = field_item(page, intervals, 0);
        uint64_t end_ns = field_number(interval, time_ns);
        if (interval && *bound_ns > (field_number(interval, from_ns) + end_ns) / 2)
                *bound_ns = end_ns;
        return 0;
}

int range_round_to_intervals(struct cli *cli, const struct rpc_session_detail *run,
                             struct rpc_params *params, struct error *err)
{
        uint64_t from_ns = field_number(params, from_ns), to_ns = field_number(params, to_ns);
        int r = round_bound(cli, run, &from_ns, err);

        if (r >= 0)
                r = round_bound(cli, run, &to_ns, err);
        if (field(params, from_ns))
                field_set_number(params, from_ns, from_ns);
        /* Both can lie in an interval that has ended since the run was read. */
        if (field(params, to_ns))
                field_set_number(params, to_ns, MAX(to_ns, from_ns));
        return r;
}
