#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/render/render.h"

struct stage_options {
        struct config_options config;
        const char *session;
};

#define AT(member) offsetof(struct stage_options, member)

static const struct option_spec stage_specs[] = {
        { 0, "session", "ID", option_text, AT(session), "replace this session's config" },
        { 0 },
};

static bool plan_has_surprises(const struct rpc_plan *plan)
{
        FIELD_FOREACH(event, plan, events)
                if (!field_is(event, quality, "exact"))
                        return true;
        FIELD_FOREACH(metric, plan, metrics)
                if (field(metric, reason))
                        return true;
        return false;
}

static void staged_print(FILE *out, const struct rpc_session_stage *staged)
{
        if (isatty(STDERR_FILENO) || plan_has_surprises(field(staged, plan)))
                plan_print(stderr, staged);
        fprintf(out, "%s%" PRIu64 "\n", isatty(fileno(out)) ? "\nStaged session " : "",
                field_number(staged, session));
}

static int stage_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct stage_options *options = values;
        CLEANUP_JSON struct rpc_params *params = options->session ? NULL : object_new();
        CLEANUP_JSON struct rpc_config *config = NULL;
        CLEANUP_JSON struct rpc_session_stage *staged = NULL;

        int r = config_from_options(&options->config, arguments, &config, err);
        if (r == 0 && options->session)
                r = session_id_parse(cli, options->session, &params, err);
        if (r < 0)
                return r;

        field_set(params, config, steal(config));
        r = cli_call(cli, RPC(session.stage, params, &staged), err);
        note_left_out(field(staged, plan));
        if (r == 0)
                cli_print(cli, staged, staged_print);
        return r;
}

const struct command stage_command = {
        .name = "stage",
        .description =
                "Checks a measurement and stores it as a session, which holds no counter until\n"
                "'pmuctl start'. Prints the session's id. Its plan goes to stderr, on a terminal\n"
                "or if some count will not be exact. The default target is all CPUs.\n",
        .examples = "  id=$(pmuctl stage -a -e context-switches,page-faults)\n"
                    "  pmuctl stage -G nginx.service -M ipc -I 100 --name web\n"
                    "  pmuctl stage --config nightly.json --label build=1234\n",
        .options_size = sizeof(struct stage_options),
        .groups = { { config_specs, AT(config) }, { stage_specs } },
        .run = stage_run,
};
