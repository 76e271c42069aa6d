#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/render.h"

static int info_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        CLEANUP_JSON struct rpc_properties *properties = NULL;

        int r = cli_call(cli, RPC(pmu.properties, NULL, &properties), err);
        if (r == 0)
                cli_print(cli, properties, properties_print);
        return r;
}

const struct command info_command = {
        .name = "info",
        .description = "Shows the machine's CPUs and PMUs, what works on it, and your role.\n",
        .examples = "  pmuctl info\n"
                    "  pmuctl info --json | jq .features.hardware\n",
        .run = info_run,
};
