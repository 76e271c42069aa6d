#include "client/pmuctl/diff/load.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/base/times.h"
#include "client/pmuctl/render/counts.h"

/* Longer than any run, and whole minutes, which pmud answers from its summaries. */
#define ONE_STEP_NS (NS_PER_MINUTE * 60 * 24 * 365 * 100)

char *span_split(const char *text, struct range_options *range)
{
        char *id = allocated(strdup(text)), *at = strrchr(id, '@');
        const char *dots = at && at != id ? strstr(at, "..") : NULL;
        struct range_options parsed = { 0 };
        struct error ignored;

        if (!dots)
                return id;

        /* A session's name may look much like it. */
        CLEANUP(free) char *from = allocated(strndup(at + 1, (size_t)(dots - at - 1)));
        if ((from[0] && option_bound(&parsed.from, from, &ignored) < 0) ||
            (dots[2] && option_bound(&parsed.to, dots + 2, &ignored) < 0))
                return id;

        *range = parsed;
        *at = '\0';
        return id;
}

static void keep_marks_within(struct rpc_session_detail *run, uint64_t from_ns, uint64_t to_ns)
{
        JSON_ARRAY(struct rpc_mark) marks = array_new();

        FIELD_FOREACH(mark, run, marks)
                if (field_number(mark, from_ns) >= from_ns && field_number(mark, time_ns) <= to_ns)
                        json_append(marks, json_ref(mark));
        field_set(run, marks, marks);
}

/* Without an interval in the range, its counts are not known. */
static void set_counts(struct rpc_session_detail *run, const struct rpc_interval *interval,
                       bool is_trimmed)
{
        FIELD_FOREACH(event, run, events) {
                const struct rpc_event_count *part = field_item(interval, events, event_index);

                if (field_is(event, quality, "unsupported"))
                        continue;

                field_set(event, count, json_ref(field(part, count)));
                field_set_text(event, quality, field_text(part, quality) ?: "not_counted");
                field_set(event, reason, json_ref(field(part, reason)));
                if (is_trimmed && field(part, count)) {
                        field_set_text(event, quality, "partial");
                        field_set_text(event, reason, "retention has removed a part of the range");
                } else if (!part) {
                        field_set_text(event, reason, "the range holds no stored interval");
                }
        }
        field_set(run, metrics, json_ref(field(interval, metrics)));
}

int span_narrow(struct cli *cli, const struct range_options *range, struct rpc_session_detail *run,
                struct diff_side *description, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = session_params(run);
        CLEANUP_JSON struct rpc_session_series *page = NULL;
        uint64_t elapsed_ns = field_number(run, elapsed_ns);

        int r = range_to_params(range, run, params, err);
        if (r < 0)
                return r;

        uint64_t from_ns = field_number(params, from_ns);
        uint64_t to_ns = MIN(field_number(params, to_ns) ?: elapsed_ns, elapsed_ns);
        if (from_ns >= elapsed_ns)
                return error_set(err, ERROR_USAGE, "the range begins after the run's %s",
                                 format_duration(elapsed_ns).text);
        field_set_number(description, from_ns, from_ns);
        field_set_number(description, to_ns, to_ns);

        r = range_round_to_intervals(cli, run, params, err);
        field_set_number(params, step_ns, ONE_STEP_NS);
        field_set_flag(params, cpus, false);
        if (r >= 0)
                r = cli_call(cli, RPC(session.series, params, &page), err);
        if (r < 0)
                return r;

        const struct rpc_interval *interval = field_item(page, intervals, 0);
        set_counts(run, interval, field_number(page, trimmed_ns) > from_ns);
        field_set_number(run, elapsed_ns, interval ? span_ns(interval) : to_ns - from_ns);
        keep_marks_within(run, from_ns, to_ns);
        /* Regions are sums over the whole run. */
        field_remove(run, regions);
        return 0;
}
