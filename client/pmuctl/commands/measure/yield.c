#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/measure/measurement.h"

struct yield_options {
        struct config_options config;
        uint64_t wait_ns;
};

#define AT(member) offsetof(struct yield_options, member)

static const struct option_spec yield_specs[] = {
        { 'C', "cpu", "CPUS", option_text, AT(config.cpus),
          "clear only these CPUs, such as 0-3,8" },
        WAIT_OPTION(AT(wait_ns)),
        { 0, "name", "NAME", option_text, AT(config.name), "a name for others to see in 'status'" },
        { 0 },
};

static int yield_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct yield_options *options = values;
        struct config_options claim = options->config;
        CLEANUP_JSON struct rpc_config *config = NULL;
        CLEANUP_JSON struct rpc_result *result = NULL;

        claim.all_cpus = true;
        claim.claim = "exclusive";
        claim.interval_ns = LIMIT_INTERVAL_MS * NS_PER_MS;

        int r = config_from_options(&claim, arguments, &config, err);
        if (r < 0)
                return r;
        field_array(config, events);

        struct measurement measurement = {
                .cli = cli,
                .config = config,
                .command = arguments,
                .wait_ns = options->wait_ns,
                .outlasts_interruption = true,
        };

        r = measurement_run(&measurement, &result, err);
        if (result && cli->json)
                cli_print_json(cli, result);
        measurement_end(&measurement, r);
        return r;
}

const struct command yield_command = {
        .name = "yield",
        .arguments = "-- COMMAND...",
        .min_arguments = 1,
        .wraps = true,
        .description =
                "Keeps the counters clear for a tool that opens its own. While the command runs,\n"
                "background sessions pause, and others wait or are told that pmud is busy. The\n"
                "exit status is the command's.\n",
        .examples = "  pmuctl yield -- perf stat -a -- sleep 10\n"
                    "  pmuctl yield --wait 5m -C 0-3 -- likwid-perfctr -C 0-3 -g MEM ./solver\n",
        .options_size = sizeof(struct yield_options),
        .groups = { { yield_specs } },
        .run = yield_run,
};
