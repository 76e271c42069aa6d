#include "client/pmuctl/base/range.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/base/times.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/format.h"

enum {
        MAX_STEPS = 10000,
};

struct show_options {
        struct range_options range;
        uint64_t step_ns;
        const char *per;
};

#define AT(member) offsetof(struct show_options, member)

static const struct option_spec show_specs[] = {
        { 0, "step", "TIME", option_duration, AT(step_ns),
          "list the counts in steps of this length" },
        { 0 },
};

/* What --json adds to the answer of session.get. */
struct shown {
        struct {
                struct rpc_interval *range;
                JSON_ARRAY(struct rpc_interval) intervals;
        } keys;
};

/* The answers that make up the page. */
struct view {
        struct cli *cli;
        const struct show_options *options;
        struct rpc_session_detail *detail;
        /* The chosen span as one interval, or NULL for the whole run. */
        struct rpc_interval *range;
        struct rpc_session_series *steps;
        struct rpc_session_series *plot;
};

static void view_clear_cleanup(struct view *view)
{
        json_unref(view->detail);
        json_unref(view->range);
        json_unref(view->steps);
        json_unref(view->plot);
}

static int fetch_series(const struct view *view, uint64_t step_ns, bool cpus, bool peaks,
                        struct rpc_session_series **ret, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = session_params(view->detail);

        int r = range_to_params(&view->options->range, view->detail, params, err);
        if (r >= 0)
                r = range_round_to_intervals(view->cli, view->detail, params, err);
        if (r < 0)
                return r;

        field_set_number(params, step_ns, step_ns);
        field_set_flag(params, cpus, cpus);
        field_set_text(params, per, view->options->per);
        field_set_flag(params, peaks, peaks);
        if (!peaks && field(view->detail, cgroups))
                field_set_flag(params, cgroups, true);
        return cli_call_all(view->cli, RPC(session.series, params, ret),
                            KEY_OF(struct rpc_session_series, intervals), MAX_STEPS + 1, err);
}

/* Steps of whole minutes are served from summaries, however long the run. */
static uint64_t round_up_to_minutes(uint64_t ns)
{
        return roundup(ns, NS_PER_MINUTE);
}

static int fetch_range(struct view *view, struct error *err)
{
        CLEANUP_JSON struct rpc_session_series *series = NULL;
        /* A run that is under way has grown since it was read. */
        uint64_t beyond_ns = round_up_to_minutes(span_ns(view->detail) + 60 * NS_PER_MINUTE);

        int r = fetch_series(view, beyond_ns, true, false, &series, err);
        if (r < 0)
                return r;

        view->range = json_ref(field_item(series, intervals, 0));
        if (view->range)
                return 0;

        error_hint(err, "The run began at %s, has lasted %s, and is read every %s ms.",
                   format_time(field_text(view->detail, started_at)).text,
                   format_duration(span_ns(view->detail)).text,
                   format_count(field_number(field(view->detail, config), interval_ms)).text);
        return error_set(err, ERROR_NOT_FOUND, "no stored interval lies in that range");
}

static int fetch_steps(struct view *view, struct error *err)
{
        int r = fetch_series(view, view->options->step_ns, view->options->per, false, &view->steps,
                             err);

        if (r == 0 && field_length(view->steps, intervals) > MAX_STEPS) {
                error_hint(err,
                           "Choose a longer --step or a shorter range, or use 'pmuctl export'.");
                return error_set(err, ERROR_LIMIT, "that makes over %d steps", MAX_STEPS);
        }
        return r;
}

/* The rest of the page is worth having without it, as it is while the store cannot be written. */
static void fetch_plot(struct view *view)
{
        uint64_t step_ns =
                (view->range ? span_ns(view->range) : span_ns(view->detail)) / SPARKLINE_WIDTH / 2;
        struct error err = { 0 };

        if (step_ns > NS_PER_MINUTE / 2)
                step_ns = round_up_to_minutes(step_ns);
        if (fetch_series(view, step_ns, false, true, &view->plot, &err) < 0)
                cli_note("cannot show the counts over time: %s", err.message);
}

/* Whoever asks by the clock is answered by it. Otherwise NULL. */
static const char *clock_origin(const struct view *view)
{
        return range_is_on_clock(&view->options->range) ? field_text(view->detail, started_at)
                                                        : NULL;
}

static struct figure format_edge(const struct view *view, uint64_t ns)
{
        return clock_origin(view) ? format_time_in_run(clock_origin(view), ns)
                                  : format_duration(ns);
}

static void print_steps(FILE *out, const struct view *view)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 2 };

        FIELD_FOREACH(interval, view->steps, intervals)
                intervals_add(&table, interval, view->options->per, clock_origin(view));
        table_print_section(&table, out);
}

static void print_page(FILE *out, const struct view *view)
{
        const struct rpc_session_detail *detail = view->detail;
        union span span =
                view->range ? (union span){ view->range } : (union span){ .detail = detail };
        uint64_t trimmed_ns = field_number(view->plot, trimmed_ns);
        CLEANUP(free)
        char *subject = describe_run(detail);

        result_print_heading(out, json_base(detail), subject);
        if (view->range)
                fprintf(out, "Counts from %s to %s\n",
                        format_edge(view, field_number(view->range, from_ns)).text,
                        format_edge(view, field_number(view->range, time_ns)).text);

        result_print_totals(out, span);
        if (view->options->per)
                result_print_cpus(out, span);
        result_print_threads(out, span);
        cgroups_print(out, span);
        sparklines_print(out, view->plot, span, clock_origin(view));
        if (trimmed_ns > 0)
                fprintf(out, "\nRetention has removed the intervals of the first %s.\n",
                        format_duration(trimmed_ns).text);
        print_steps(out, view);
        result_print_gaps(out, json_base(detail));
        marks_print(out, detail);
        regions_print(out, detail);
        runs_print(out, detail);
        provenance_print(out, detail);
}

static int show_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        CLEANUP(view_clear) struct view view = { cli, options };

        int r = per_call(cli, arguments[0], view.options->per, RPC(session.get, NULL, &view.detail),
                         err);
        if (r == 0 && range_is_given(&view.options->range))
                r = fetch_range(&view, err);
        if (r == 0 && view.options->step_ns > 0)
                r = fetch_steps(&view, err);
        if (r < 0)
                return r;

        CLEANUP(free) char *late = range_describe_late_start(&view.options->range, view.detail);
        if (late)
                cli_note("%s", late);
        if (cli->json) {
                if (view.range)
                        field_set((struct shown *)view.detail, range, steal(view.range));
                if (view.steps)
                        field_set((struct shown *)view.detail, intervals,
                                  json_ref(field(view.steps, intervals)));
                cli_print_json(cli, view.detail);
                return 0;
        }

        if (field_length(view.detail, events) > 0)
                fetch_plot(&view);
        print_page(cli_output(cli), &view);
        return 0;
}

const struct command show_command = {
        .name = "show",
        .arguments = "ID",
        .min_arguments = 1,
        .max_arguments = 1,
        .description =
                "Shows one run of a session: its totals and metrics, their course over time, its\n"
                "threads, gaps, marks and regions, and where it came from. With a range, the\n"
                "totals and the plot are those of the intervals that lie mostly within it.\n",
        .examples = "  pmuctl show last\n"
                    "  pmuctl show 7.2 --from 10s --to 20s --step 1s\n"
                    "  pmuctl show baseline --since 02:50 --until 03:10 --step 1m -A\n",
        .options_size = sizeof(struct show_options),
        .groups = { { range_specs, AT(range) }, { show_specs }, { per_specs, AT(per) } },
        .run = show_run,
};
