#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/measurement.h"
#include "client/pmuctl/render/render.h"

static int stop_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        const char *per = *(const char *const *)options;
        CLEANUP_JSON struct rpc_params *params = NULL;
        CLEANUP_JSON struct rpc_result *result = NULL;

        int r = session_id_parse(cli, arguments[0], &params, err);
        if (r < 0)
                return r;

        field_set_text(params, per, per);
        r = session_stop(cli, params, &result, err);
        if (result)
                cli_print(cli, result, result_print, NULL, per);
        return r;
}

const struct command stop_command = {
        .name = "stop",
        .arguments = "ID",
        .min_arguments = 1,
        .max_arguments = 1,
        .description =
                "Stops a run, or cancels a start that waits, and prints the result once it is on\n"
                "disk. It may be repeated. A result that cannot be stored is still printed, and\n"
                "the command fails.\n",
        .examples = "  pmuctl stop last\n"
                    "  pmuctl stop 7.2 -A\n",
        .options_size = sizeof(const char *),
        .groups = { { per_specs } },
        .run = stop_run,
};
