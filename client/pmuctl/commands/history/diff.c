#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/diff/gate.h"
#include "client/pmuctl/diff/load.h"
#include "client/pmuctl/diff/print.h"
#include "client/pmuctl/diff/warnings.h"

enum {
        DEFAULT_SYMBOLS = 20,
};

struct diff_options {
        struct text_list above;
        struct text_list below;
        uint64_t max_symbols;
};

#define AT(member) offsetof(struct diff_options, member)

static const struct option_spec diff_specs[] = {
        { 0, "fail-above", "GATE", option_gate, AT(above),
          "NAME=N%: fail if NAME rose by over N%" },
        { 0, "fail-below", "GATE", option_gate, AT(below),
          "NAME=N%: fail if NAME fell by over N%" },
        { 0, "limit", "N", option_positive, AT(max_symbols), "show N symbols in the table (20)" },
        { 0 },
};

static int diff_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct diff_options *options = values;
        CLEANUP(quantities_free) struct quantities *quantities = quantities_new();
        CLEANUP_JSON struct comparison *comparison = object_new();

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                int r = side_load(cli, arguments[side], quantities, side,
                                  side_object(comparison, side), err);
                if (r < 0)
                        return r;
        }

        quantities_write(quantities, comparison);
        warnings_add(comparison);
        gates_judge(comparison, &options->above, GATE_ABOVE);
        gates_judge(comparison, &options->below, GATE_BELOW);

        if (cli->json)
                cli_print_json(cli, comparison);
        else
                comparison_print(cli_output(cli), comparison,
                                 options->max_symbols ?: DEFAULT_SYMBOLS);
        return gates_check(comparison, err);
}

const struct command diff_command = {
        .name = "diff",
        .arguments = "ID ID",
        .min_arguments = 2,
        .max_arguments = 2,
        .description =
                "Shows what changed from the first session, A, to the second, B: by event,\n"
                "metric, phase, region and symbol. It takes all runs of each, unless the ID names\n"
                "one, and with two or more on each side it tells a change from noise.\n"
                "A gate's NAME is an event, a metric, 'elapsed', or EVENT@PLACE for a phase,\n"
                "region or symbol. A gate also fails if its numbers are missing or incomplete.\n",
        .examples = "  pmuctl stat -r 10 --name before -- ./old\n"
                    "  pmuctl stat -r 10 --name after -- ./new\n"
                    "  pmuctl diff before after --fail-above instructions=2% --fail-below ipc=5%\n"
                    "  pmuctl diff 12.1 12.2\n",
        .options_size = sizeof(struct diff_options),
        .groups = { { diff_specs } },
        .run = diff_run,
};
