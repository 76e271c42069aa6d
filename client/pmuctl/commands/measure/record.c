#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/commands/measure/stat.h"
#include "client/pmuctl/measure/sampling.h"
#include "client/pmuctl/profile/activity.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/text/terminal.h"

struct record_options {
        struct stat_options stat;
        struct sampling_options sampling;
};

#define AT(member) offsetof(struct record_options, member)

static bool has_waits(const struct rpc_result *result)
{
        FIELD_FOREACH(event, result, events)
                if (field_is(event, name, "off-cpu"))
                        return true;
        return false;
}

/* The recording is sound even if its verdict cannot be had. */
static void print_verdict(struct cli *cli, const struct rpc_result *result)
{
        struct activity *activity = activity_begin("reading samples");
        CLEANUP_JSON struct rpc_session_profile *page = NULL;
        CLEANUP_JSON struct rpc_params *params = session_params(result);
        CLEANUP_JSON struct notes *verdict = object_new();
        struct error err = { 0 };

        field_set_text(params, by, "object");
        field_set_number(params, limit, 1);
        if (has_waits(result) && field_length(result, events) > 1)
                field_set_flag(params, wall, true);
        if (cli_call(cli, RPC(session.profile, params, &page), &err) < 0)
                notes_add(verdict, "the samples could not be checked: %s", err.message);
        activity_end(activity);

        notes_add_verdict(verdict, page);
        FIELD_FOREACH(note, verdict, notes)
                print_line(cli_output(cli), "Note: %s.", json_text(note));
}

static void print_advice(struct cli *cli, const struct rpc_config *config,
                         const struct rpc_result *result)
{
        FILE *out = cli_output(cli);

        fputc('\n', out);
        if (field_is(field_item(config, events, 0), event, "default") &&
            event_is_clock(field_item(result, events, 0)))
                fputs("Sampled cpu-clock, since this machine cannot sample cycles.\n", out);
        print_verdict(cli, result);
        fprintf(out, "Next: pmuctl %sreport %" PRIu64 "%s\n", cli->private ? "--private " : "",
                field_number(result, session), has_waits(result) ? " --wall" : "");
}

/* In perf, -o names the recording. Here that is in pmud's store, and -o takes the summary. */
static void warn_of_output(const struct cli *cli, const struct rpc_result *result)
{
        const char *path = cli->output.path;

        if (path && (strstr(basename(path), ".data") || string_equal(strrchr(path, '.'), ".perf")))
                cli_note("%s holds a summary, not the samples; for a file that perf reads, run "
                         "'pmuctl %sexport %" PRIu64 " --format perf -o %s'",
                         path, cli->private ? "--private " : "", field_number(result, session),
                         path);
}

static int record_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct record_options *options = values;
        CLEANUP_JSON struct rpc_config *config = NULL;
        CLEANUP_JSON struct rpc_result *result = NULL;

        int r = config_from_options(&options->stat.config, arguments, &config, err);
        if (r == 0)
                r = sampling_apply(&options->sampling, config, err);
        if (r == 0)
                r = stat_measure(cli, &options->stat, config, arguments, sampling_check_plan,
                                 &result, err);
        if (result && !cli->json)
                print_advice(cli, config, result);
        if (result)
                warn_of_output(cli, result);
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
                    "  pmuctl record --off-cpu -p 1234 --duration 10s\n"
                    "  pmuctl record -e page-faults -c 1 -p 1234\n"
                    "  pmuctl record --timebase cpu-clock -e page-faults,cs -C 0 --duration 1s\n",
        .options_size = sizeof(struct record_options),
        .groups = { { sampling_specs, AT(sampling) },
                    { config_specs, AT(stat.config) },
                    { per_specs, AT(stat.per) },
                    { stat_specs, AT(stat) } },
        .run = record_run,
};
