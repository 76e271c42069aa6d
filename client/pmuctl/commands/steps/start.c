#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/measurement.h"

static const struct option_spec start_specs[] = {
        WAIT_OPTION(0),
        { 0 },
};

static void started_print(FILE *out, const struct rpc_session_state *started)
{
        fprintf(out, "Session %" PRIu64 ", run %" PRIu64 ": %s\n", field_number(started, session),
                field_number(started, run), field_text(started, state) ?: "");
}

static int start_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        const uint64_t *wait_ns = options;
        CLEANUP_JSON struct rpc_params *params = NULL;
        CLEANUP_JSON struct rpc_session_state *started = NULL;

        if (cli->private) {
                error_hint(err, "Use 'pmuctl --private stat', or a pmud that stays.");
                return error_set(err, ERROR_USAGE,
                                 "with --private the run would end at once, with its daemon");
        }

        int r = session_id_parse(cli, arguments[0], &params, err);
        if (r == 0)
                r = session_start(cli, params, *wait_ns, &started, err);
        if (r == 0)
                cli_print(cli, started, started_print);
        return r;
}

const struct command start_command = {
        .name = "start",
        .arguments = "ID",
        .min_arguments = 1,
        .max_arguments = 1,
        .description =
                "Starts a new run of a session, counted from zero. It goes on after pmuctl has\n"
                "exited. With ID.RUN the command is safe to repeat: it starts that run once.\n",
        .examples = "  pmuctl start last\n"
                    "  pmuctl start web --wait 1m\n",
        .options_size = sizeof(uint64_t),
        .groups = { { start_specs } },
        .run = start_run,
};
