#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/render.h"

static int status_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        CLEANUP_JSON struct rpc_status *status = NULL;

        int r = cli_call(cli, RPC(pmu.status, NULL, &status), err);
        if (r == 0)
                cli_print(cli, status, status_print);
        return r;
}

const struct command status_command = {
        .name = "status",
        .description =
                "Shows which sessions run and which wait, and pmud's health and cost. Operators\n"
                "also see the processes that hold counters behind pmud's back.\n",
        .examples = "  pmuctl status\n"
                    "  pmuctl status --json | jq '.queue | length'\n",
        .run = status_run,
};
