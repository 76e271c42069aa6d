#include <inttypes.h>

#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/measure/control.h"
#include "client/pmuctl/measure/measurement.h"
#include "client/pmuctl/measure/sampling.h"
#include "client/pmuctl/render/describe.h"
#include "client/pmuctl/render/result.h"

struct record_options {
        struct config_options config;
        struct sampling_options sampling;
        bool per_cpu;
        uint64_t n_repeats;
        uint64_t wait_ns;
};

#define AT(member) offsetof(struct record_options, member)

static const struct option_spec record_specs[] = {
        PER_CPU_OPTION(AT(per_cpu)),
        { 'r', "repeat", "N", option_positive, AT(n_repeats), "record N runs of the session" },
        WAIT_OPTION(AT(wait_ns)),
        { 0 },
};

static int check(const struct record_options *options, const struct json_object *config,
                 struct error *err)
{
        if (options->per_cpu && !config_has_cpus(config))
                return error_set(err, ERROR_USAGE, "-A needs CPUs to show: add -a, -C or -G");
        if (options->n_repeats > 1 && !field(config, "command") && !field(config, "duration_ms"))
                return error_set(err, ERROR_USAGE, "-r needs a command or --duration");
        return 0;
}

static void print_advice(FILE *out, const struct cli *cli, const struct json_object *result,
                         bool fallback)
{
        bool lost = false, throttled = false;

        FIELD_FOREACH(event, result, "events") {
                lost |= field_number(event, "lost") > 0;
                throttled |= field_number(event, "throttled") > 0;
        }

        fputc('\n', out);
        if (fallback)
                fputs("Sampled cpu-clock, since this machine cannot sample cycles.\n", out);
        if (lost)
                fputs("Samples were lost to a full ring: try a larger --buffer or a lower rate.\n",
                      out);
        if (throttled)
                fputs("The kernel throttled sampling: try a lower rate.\n", out);
        fprintf(out, "Next: pmuctl %sreport %" PRIu64, cli->private ? "--private " : "",
                field_number(result, "session"));
        if (field_number(result, "run") > 1)
                fprintf(out, ".%" PRIu64, field_number(result, "run"));
        fputc('\n', out);
}

static void print_run(struct cli *cli, const struct record_options *options,
                      const struct json_object *config, struct json_object *result)
{
        CLEANUP(free) char *subject = describe_config(config, NULL);

        if (cli->json) {
                cli_print_json(cli, result);
                return;
        }

        /* Apart from the command's own output, the run before or the terminal's ^C. */
        if ((cli->wrapping && !cli->output_path) || cli->output.used || cli->signals->interruption)
                fputc('\n', cli_output(cli));
        result_print(cli_output(cli), result, subject, options->per_cpu);
}

/* A session whose sampled events are all unsupported runs, but is no recording. */
static int check_sampled(const struct json_object *result, struct error *err)
{
        FIELD_FOREACH(event, result, "events")
                if (field(event, "samples") && !field_is(event, "quality", "unsupported"))
                        return 0;

        error_hint(err, "Without -e, it takes an event that works here.");
        return error_set(err, ERROR_UNSUPPORTED, "none of these events can be sampled here");
}

static int record_runs(struct measurement *measurement, const struct record_options *options,
                       bool fallback, struct error *err)
{
        struct cli *cli = measurement->cli;

        for (uint64_t run = 1;; run++) {
                CLEANUP_JSON struct json_object *result = NULL;

                int r = measurement_run(measurement, &result, err);
                if (result)
                        print_run(cli, options, measurement->config, result);
                if (r == 0)
                        r = check_sampled(result, err);
                if (r == 0 && !cli->json)
                        print_advice(cli_output(cli), cli, result, fallback);
                if (r == 0)
                        r = output_flush(&cli->output, err);
                if (r < 0 || run >= options->n_repeats || measurement_is_interrupted(measurement))
                        return r;
        }
}

static int record_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct record_options *options = values;
        CLEANUP_JSON struct json_object *config = NULL;
        bool fallback;

        int r = config_from_options(&options->config, arguments, &config, err);
        if (r == 0)
                r = check(options, config, err);
        if (r == 0)
                r = sampling_apply(cli, &options->sampling, config, &fallback, err);
        if (r < 0)
                return r;

        struct measurement measurement = {
                .cli = cli,
                .config = config,
                .command = arguments,
                .wait_ns = options->wait_ns,
        };

        r = record_runs(&measurement, options, fallback, err);
        measurement_end(&measurement, r);
        return r;
}

const struct command record_command = {
        .name = "record",
        .arguments = "[-- COMMAND...]",
        .wraps = true,
        .description =
                "Samples where events happen, for 'pmuctl report' and 'pmuctl export'. Without -e\n"
                "it samples cycles, or cpu-clock on a machine that cannot. The target, the end\n"
                "and the exit status are as for stat. With --timebase, only that event is\n"
                "sampled, and each sample holds what the others have counted since the last.\n",
        .examples = "  pmuctl record -g -- ./server --selftest\n"
                    "  pmuctl record -a -F 99 -g --duration 30s\n"
                    "  pmuctl record -e page-faults -c 1 -p 1234\n"
                    "  pmuctl record --timebase cpu-clock -e page-faults,cs -C 0 --duration 1s\n",
        .options_size = sizeof(struct record_options),
        .groups = { { sampling_specs, AT(sampling) },
                    { config_specs, AT(config) },
                    { record_specs } },
        .run = record_run,
};
