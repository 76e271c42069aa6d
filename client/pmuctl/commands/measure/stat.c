#include "client/pmuctl/commands/measure/stat.h"

#include <inttypes.h>

#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/control.h"
#include "client/pmuctl/measure/regions.h"
#include "client/pmuctl/measure/statistics.h"
#include "client/pmuctl/render/describe.h"
#include "client/pmuctl/render/intervals.h"
#include "client/pmuctl/render/repeats.h"
#include "client/pmuctl/render/result.h"
#include "client/pmuctl/text/progress.h"

enum {
        /* Every run's result is kept in memory. */
        MAX_REPEATS = 10000,
};

#define AT(member) offsetof(struct stat_options, member)

const struct option_spec stat_specs[] = {
        PER_CPU_OPTION(AT(per_cpu)),
        { 'r', "repeat", "N", option_positive, AT(n_repeats), "run N times; show mean and spread" },
        WAIT_OPTION(AT(wait_ns)),
        { 0 },
};

struct live_rows {
        struct cli *cli;
        bool per_cpu;
        struct table table;
};

static int print_interval(struct rpc_interval *interval, void *context, struct error *err)
{
        struct live_rows *rows = context;

        if (rows->cli->json) {
                cli_print_json(rows->cli, interval);
        } else {
                intervals_add(&rows->table, interval, rows->per_cpu, NULL);
                table_print(&rows->table, cli_output(rows->cli));
        }
        return output_flush(&rows->cli->output, err);
}

static int check(const struct stat_options *options, const struct rpc_config *config,
                 struct error *err)
{
        if (options->per_cpu && !config_has_cpus(config))
                return error_set(err, ERROR_USAGE, "-A needs CPUs to show: add -a, -C or -G");
        if (options->n_repeats > MAX_REPEATS)
                return error_set(err, ERROR_USAGE, "-r can be at most %d", MAX_REPEATS);
        if (options->n_repeats > 1 && !field(config, command) && !field(config, duration_ms))
                return error_set(err, ERROR_USAGE, "-r needs a command or --duration");
        return 0;
}

/* Adds the results to runs. One that was cut short counts only if it is the first. */
static int repeat(struct measurement *measurement, uint64_t n_repeats,
                  JSON_ARRAY(struct rpc_result) runs, struct error *err)
{
        CLEANUP(progress_clear) struct progress progress = { 0 };

        for (uint64_t run = 1; run <= n_repeats; run++) {
                CLEANUP_JSON struct rpc_result *result = NULL;

                /* A command or live rows would write over the line. */
                if (!measurement->command[0] && !measurement->on_interval && n_repeats > 1)
                        progress_show(&progress, "run %" PRIu64 " of %" PRIu64, run, n_repeats);

                int r = measurement_run(measurement, &result, err);
                bool cut_short = r < 0 || measurement_is_interrupted(measurement);

                if (r == 0 && measurement->command[0])
                        regions_adopt(measurement->cli, result, n_repeats > 1);
                if (result && (!cut_short || run == 1))
                        json_append(runs, steal(result));
                if (cut_short)
                        return r;
        }
        return 0;
}

static void report(struct cli *cli, const struct stat_options *options,
                   const struct rpc_config *config, JSON_ARRAY(struct rpc_result) runs)
{
        CLEANUP(free) char *subject = describe_config(config, NULL);
        CLEANUP_JSON struct repeated *repeated = options->n_repeats > 0 ? repeated_new(runs) : NULL;
        const struct rpc_result *result = repeated ? json_base(repeated) : json_item(runs, 0);

        if (cli->json) {
                cli_print_json(cli, result);
                return;
        }

        /* Apart from the command's own output, live rows or the terminal's ^C. */
        if ((cli->wrapping && !cli->output_path) || cli->output.used || cli->signals->interruption)
                fputc('\n', cli_output(cli));
        if (json_length(runs) > 1)
                repeats_print(cli_output(cli), repeated, subject, options->per_cpu);
        else
                result_print(cli_output(cli), result, subject, options->per_cpu);
}

int stat_measure(struct cli *cli, const struct stat_options *options, struct rpc_config *config,
                 char **command, plan_checker *check_plan, struct rpc_result **ret,
                 struct error *err)
{
        CLEANUP_JSON JSON_ARRAY(struct rpc_result) runs = array_new();

        int r = check(options, config, err);
        if (r < 0)
                return r;

        struct live_rows rows = { cli, options->per_cpu };
        struct measurement measurement = {
                .cli = cli,
                .config = config,
                .command = command,
                .wait_ns = options->wait_ns,
                .check_plan = check_plan,
                .on_interval = options->config.interval_ns > 0 ? print_interval : NULL,
                .context = &rows,
        };

        r = repeat(&measurement, MAX(options->n_repeats, 1), runs, err);
        if (json_length(runs) > 0)
                report(cli, options, config, runs);
        table_clear(&rows.table);
        measurement_end(&measurement, r);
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
                    "  pmuctl stat -a -A -I 1000 -M ipc\n"
                    "  pmuctl stat -p 1234 --per-thread --duration 10s\n"
                    "  pmuctl stat --claim exclusive --wait 1m --name before -- ./benchmark\n",
        .options_size = sizeof(struct stat_options),
        .groups = { { config_specs, AT(config) }, { stat_specs } },
        .run = stat_run,
};
