#include "client/pmuctl/commands/measure/stat.h"

#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/statistics.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/terminal.h"

enum {
        /* Every run's result is kept in memory. */
        MAX_REPEATS = 10000,
        MAX_DETAIL = 3,
        MAX_TOPDOWN_LEVEL = 9,
};

#define AT(member) offsetof(struct stat_options, member)

static int option_delay(void *member, const char *value, struct error *err)
{
        uint64_t delay_ns = 0;

        if (string_equal(value, "-1")) {
                error_hint(err, "'pmuctl mark' divides a run into phases instead.");
                return error_set(err, ERROR_USAGE, "-1 is for perf's --control, which pmud lacks");
        }

        int r = string_equal(value, "0") ? 0 : option_interval(&delay_ns, value, err);
        *(uint64_t *)member = ms_from_ns(delay_ns);
        return r;
}

static int option_detail(void *member, const char *value, struct error *err)
{
        *(uint64_t *)member = MIN(*(uint64_t *)member + 1, MAX_DETAIL);
        return 0;
}

static int option_separator(void *member, const char *value, struct error *err)
{
        struct perf_layout *layout = member;

        layout->format = PERF_CSV;
        return option_text(&layout->separator, string_equal(value, "\\t") ? "\t" : value, err);
}

static int option_topdown(void *member, const char *value, struct error *err)
{
        int r = option_positive(member, value ?: "1", err);

        if (r == 0 && *(uint64_t *)member > MAX_TOPDOWN_LEVEL)
                return error_set(err, ERROR_USAGE, "the level can be at most %d",
                                 MAX_TOPDOWN_LEVEL);
        return r;
}

const struct option_spec stat_specs[] = {
        { 'r', "repeat", "N", option_positive, AT(n_repeats), "run N times; show mean and spread" },
        { 'D', "delay", "MS", option_delay, AT(delay_ms), "begin to measure this much later" },
        { 0, "timeout", "MS", option_interval, AT(timeout_ns),
          "stop after this long, and end the command" },
        { 0, "pre", "COMMAND", option_text, AT(pre), "run this in a shell before each run" },
        { 0, "post", "COMMAND", option_text, AT(post), "and this after it" },
        WAIT_OPTION(AT(wait_ns)),
        { 0 },
};

const struct option_spec counting_specs[] = {
        { 'd', "detailed", NULL, option_detail, AT(detail),
          "add cache events; -dd and -ddd add more" },
        { 0, "topdown", "[=LEVEL]", option_topdown, AT(topdown_level),
          "show where the pipeline's slots go (level 1)" },
        { 0, "spread", NULL, option_flag, AT(spreads),
          "count groups in different runs, not multiplexed" },
        { 0, "interval-count", "N", option_positive, AT(n_intervals),
          "stop after N intervals of -I" },
        { 'x', "field-separator", "SEP", option_separator, AT(perf.layout),
          "write perf's lines of fields" },
        { 0, "summary", NULL, option_flag, AT(perf.summary),
          "in perf's formats, add totals to -I" },
        { 0 },
};

struct reporter {
        const struct stat_options *options;
        struct measurement measurement;
        struct table live_rows;
        struct perf_report perf;
        struct rpc_plan *plan;
        /* NULL without --topdown. */
        JSON_ARRAY(struct topdown_node) tree;
        /* No other event or metric was asked for. */
        bool has_only_tree;
};

static int print_interval(struct rpc_interval *interval, void *context, struct error *err)
{
        struct reporter *reporter = context;
        struct cli *cli = reporter->measurement.cli;
        int r = 0;

        if (reporter->perf.layout.format) {
                r = perf_report_interval(&reporter->perf, &reporter->measurement, interval, err);
        } else if (cli->json) {
                cli_print_json(cli, interval);
        } else {
                intervals_add(&reporter->live_rows, interval, reporter->options->per, NULL);
                table_print(&reporter->live_rows, cli_output(cli));
        }
        return r < 0 ? r : output_flush(&cli->output, err);
}

static int apply(const struct stat_options *options, struct rpc_config *config, struct error *err)
{
        uint64_t interval_ms = ms_from_ns(options->config.interval_ns);
        uint64_t timeout_ms = ms_from_ns(options->timeout_ns);

        if (options->n_intervals > 0 && interval_ms == 0)
                return error_set(err, ERROR_USAGE, "--interval-count needs -I");
        if (!!options->n_intervals + !!timeout_ms + !!options->config.duration_ns > 1)
                return error_set(err, ERROR_USAGE,
                                 "give only one of --duration, --timeout and --interval-count");

        if (options->n_intervals > 0 || timeout_ms > 0)
                field_set_number(config, duration_ms,
                                 timeout_ms
                                         ?: scale_saturating(options->n_intervals, interval_ms, 1));
        if (options->delay_ms > 0)
                field_set_number(config, delay_ms, options->delay_ms);
        if (options->spreads && field(config, fit) && !field_is(config, fit, "rotate"))
                return error_set(err, ERROR_USAGE, "--spread and --fit exclude each other");
        if (options->spreads)
                field_set_text(config, fit, "rotate");
        if (options->detail > 0)
                field_set_number(config, detail, options->detail);
        /* perf's lines have ratios of their own, and list only the metrics that were asked for. */
        if (options->perf.layout.format && field(config, metrics))
                field_set_flag(config, auto_metrics, false);
        return 0;
}

static int check(const struct cli *cli, const struct stat_options *options,
                 const struct rpc_config *config, struct error *err)
{
        if (options->per && !config_has_cpus(config))
                return error_set(err, ERROR_USAGE, "%s needs CPUs to show: add -a, -C or -G",
                                 string_equal(options->per, "cpu")
                                         ? "-A"
                                         : figure("--per-%s", options->per).text);
        if (cli->json && options->perf.layout.format)
                return error_set(err, ERROR_USAGE, "--json and -x exclude each other");
        if (options->n_repeats > 1 && target_has_cgroup_rows(field(config, target)))
                return error_set(err, ERROR_USAGE, "-r cannot average the rows of cgroups");
        if (options->per && options->perf.layout.format &&
            target_has_cgroup_rows(field(config, target)))
                return error_set(err, ERROR_USAGE, "the lines of cgroups cannot be split by CPU");
        if (options->n_repeats > MAX_REPEATS)
                return error_set(err, ERROR_USAGE, "-r can be at most %d", MAX_REPEATS);
        if (options->spreads && options->perf.layout.format)
                return error_set(err, ERROR_USAGE, "perf's formats cannot show --spread");
        if ((options->n_repeats > 1 || options->spreads) && !field(config, command) &&
            !field(config, duration_ms))
                return error_set(err, ERROR_USAGE, "%s needs a command or --duration",
                                 options->spreads ? "--spread" : "-r");
        return 0;
}

static int run_hook(struct cli *cli, const char *option, const char *script, struct error *err)
{
        int status = script ? shell_run(cli, script, NULL, err) : 0;

        if (status <= 0)
                return status;
        return error_set(err, ERROR_INTERNAL, "the command of %s ended with status %d", option,
                         status);
}

static int run_once(struct reporter *reporter, struct rpc_result **ret, struct error *err)
{
        const struct stat_options *options = reporter->options;
        struct measurement *measurement = &reporter->measurement;

        int r = run_hook(measurement->cli, "--pre", options->pre, err);
        if (r < 0)
                return r;
        if (options->syncs)
                sync();

        r = measurement_run(measurement, ret, err);
        if (*ret && reporter->perf.layout.format)
                perf_report_end_run(&reporter->perf, measurement, *ret);
        return r;
}

/* Adds the results to runs. One that was cut short counts only if it is the first. */
static int repeat(struct reporter *reporter, JSON_ARRAY(struct rpc_result) runs, struct error *err)
{
        CLEANUP(progress_clear) struct progress progress = { 0 };
        struct measurement *measurement = &reporter->measurement;
        uint64_t n_repeats = MAX(reporter->options->n_repeats, 1);

        for (uint64_t run = 1; run <= n_repeats; run++) {
                CLEANUP_JSON struct rpc_result *result = NULL;

                /* A command or live rows would write over the line. */
                if (!measurement->command[0] && !measurement->on_interval && n_repeats > 1)
                        progress_show(&progress, "run %" PRIu64 " of %" PRIu64, run, n_repeats);

                int r = run_once(reporter, &result, err);
                bool cut_short = r < 0 || measurement_is_interrupted(measurement);

                /* Each turn takes a run, however few were asked for. */
                if (measurement->takes_turns)
                        n_repeats = MAX(n_repeats, field_number(reporter->plan, turns));

                if (r == 0 && measurement->command[0])
                        regions_adopt(measurement->cli, result, n_repeats > 1);
                if (result && (!cut_short || run == 1))
                        json_append(runs, steal(result));
                if (!cut_short)
                        r = run_hook(measurement->cli, "--post", reporter->options->post, err);
                if (cut_short || r < 0)
                        return r;
        }
        return 0;
}

static bool has_multiplexed(const struct rpc_plan *plan)
{
        FIELD_FOREACH(event, plan, events)
                if (field_is(event, quality, "scaled"))
                        return true;
        return false;
}

static void print_report(FILE *out, const struct reporter *reporter,
                         const struct rpc_result *result, const struct repeated *repeated)
{
        const struct stat_options *options = reporter->options;
        CLEANUP(free) char *subject = describe_config(reporter->measurement.config, NULL);
        bool is_brief = reporter->has_only_tree && !options->per && !options->config.per_thread;
        bool has_several = field_length(repeated, runs) > 1;

        if (is_brief && has_several)
                repeats_print_heading(out, repeated, subject);
        else if (is_brief)
                result_print_heading(out, result, subject);
        else if (has_several)
                repeats_print(out, repeated, subject, options->per);
        else
                result_print(out, result, subject, options->per);

        if (reporter->tree)
                topdown_print(out, reporter->tree, reporter->measurement.config);
        if (is_brief && !has_several)
                result_print_gaps(out, result);
        if (has_several && !options->spreads && has_multiplexed(reporter->plan))
                fputs("\nThe events took turns on the counters. With --spread they take turns "
                      "among "
                      "the runs,\nand each counts for the whole of its runs.\n",
                      out);
}

static void report(const struct reporter *reporter, JSON_ARRAY(struct rpc_result) runs)
{
        const struct stat_options *options = reporter->options;
        bool repeats = options->n_repeats > 0 || options->spreads;
        CLEANUP_JSON struct repeated *repeated = repeats ? repeated_new(runs) : NULL;
        struct rpc_result *result = repeated ? json_base(repeated) : json_item(runs, 0);
        struct cli *cli = reporter->measurement.cli;

        if (options->spreads)
                repeated_join_turns(repeated, reporter->plan);
        if (repeated)
                repeated_judge(repeated, reporter->plan);
        if (reporter->tree) {
                topdown_fill(reporter->tree, result, field(repeated, statistics));
                map_set(json_raw(result), "topdown", json_ref(reporter->tree));
        }
        if (cli->json) {
                cli_print_json(cli, result);
                return;
        }

        /* Apart from the command's own output, live rows or the terminal's ^C. */
        if ((cli->wrapping && !cli->output_path) || cli->output.used || cli->signals->interruption)
                fputc('\n', cli_output(cli));
        print_report(cli_output(cli), reporter, result, repeated);
}

int stat_measure(struct cli *cli, const struct stat_options *options, struct rpc_config *config,
                 char **command, plan_checker *check_plan, struct rpc_result **ret,
                 struct error *err)
{
        CLEANUP_JSON JSON_ARRAY(struct rpc_result) runs = array_new();
        struct reporter reporter = { options, .perf = options->perf };
        struct perf_layout *layout = &reporter.perf.layout;

        reporter.has_only_tree = options->topdown_level > 0 && options->detail == 0 &&
                                 !field(config, events) && !field(config, metrics);
        int r = apply(options, config, err);
        if (r == 0)
                r = check(cli, options, config, err);
        if (r == 0 && options->topdown_level > 0)
                r = topdown_prepare(cli, config, options->topdown_level, &reporter.tree, err);
        if (r < 0)
                return r;
        if (reporter.has_only_tree)
                field_set_flag(config, auto_metrics, false);

        reporter.measurement = (struct measurement){
                .cli = cli,
                .config = config,
                .command = command,
                .wait_ns = options->wait_ns,
                .per = options->per,
                .ends_command = options->timeout_ns > 0,
                .takes_turns = options->spreads,
                .check_plan = check_plan,
                .ret_plan = &reporter.plan,
                .on_interval = options->config.interval_ns > 0 ? print_interval : NULL,
                .context = &reporter,
        };
        layout->per = field_flag(field(config, target), per_thread) ? "thread" : options->per;
        layout->cgroup = field_text(field(config, target), cgroup);
        layout->with_noise = options->n_repeats > 1;
        layout->with_metrics = field(config, metrics);
        cli->output_is_parsed = layout->format;

        r = repeat(&reporter, runs, err);
        if (json_length(runs) > 0 && layout->format)
                perf_report_totals(&reporter.perf, &reporter.measurement, runs);
        else if (json_length(runs) > 0)
                report(&reporter, runs);
        json_unref(reporter.plan);
        json_unref(reporter.tree);
        table_clear(&reporter.live_rows);
        perf_report_clear(&reporter.perf);
        measurement_end(&reporter.measurement, r);
        if (ret)
                *ret = json_ref(json_item(runs, json_length(runs) - 1));
        return r;
}

static int stat_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct stat_options *options = values;
        CLEANUP_JSON struct rpc_config *config = NULL;

        int r = config_from_options(&options->config, arguments, &config, err);
        return r < 0 ? r : stat_measure(cli, options, config, arguments, NULL, NULL, err);
}

const struct command stat_command = {
        .name = "stat",
        .arguments = "[-- COMMAND...]",
        .wraps = true,
        .description =
                "Counts events and prints the totals. Unless an option names the target, it is\n"
                "the command with its children, or without a command all CPUs. It ends with the\n"
                "command, the target or --duration, or on Ctrl-C. With -I it prints each\n"
                "interval. Around a command the report goes to stderr, and the exit status is\n"
                "the command's.\n",
        .examples = "  pmuctl stat -- make -j8\n"
                    "  pmuctl stat -e page-faults,task-clock -r 10 -- ./server --selftest\n"
                    "  pmuctl stat --topdown=3 --spread -- ./benchmark\n"
                    "  pmuctl stat -a -A -I 1000 -M ipc\n"
                    "  pmuctl stat -p 1234 --per-thread --duration 10s\n"
                    "  pmuctl stat --claim exclusive --wait 1m --name before -- ./benchmark\n",
        .options_size = sizeof(struct stat_options),
        .groups = { { config_specs, AT(config) },
                    { per_specs, AT(per) },
                    { stat_specs },
                    { counting_specs } },
        .run = stat_run,
};
