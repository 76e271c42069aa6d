#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/render.h"

static int read_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        const char *per = *(const char *const *)options;
        CLEANUP_JSON struct rpc_result *result = NULL;

        int r = per_call(cli, arguments[0], per, RPC(session.read, NULL, &result), err);
        if (r == 0)
                cli_print(cli, result, result_print, NULL, per);
        return r;
}

const struct command read_command = {
        .name = "read",
        .arguments = "ID",
        .min_arguments = 1,
        .max_arguments = 1,
        .description = "Prints what a run has counted so far, and leaves it running.\n",
        .examples = "  pmuctl read last\n"
                    "  pmuctl read web --json | jq '.events[0].count'\n",
        .options_size = sizeof(const char *),
        .groups = { { per_specs } },
        .run = read_run,
};
