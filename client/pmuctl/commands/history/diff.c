#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/diff/comparison.h"
#include "client/pmuctl/diff/gate.h"
#include "client/pmuctl/diff/load.h"
#include "client/pmuctl/diff/print.h"

struct diff_options {
        struct gate_options gates;
        struct view_options view;
};

#define AT(member) offsetof(struct diff_options, member)

static bool wants_svg(const struct cli *cli, const struct view_options *view)
{
        if (view->format || cli->json || !cli->output.path)
                return string_equal(view->format, "svg");
        return string_equal(strrchr(cli->output.path, '.'), ".svg");
}

static int diff_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct diff_options *options = values;
        CLEANUP(quantities_free) struct quantities *quantities = quantities_new();
        CLEANUP_JSON struct comparison *comparison = comparison_new(&options->view);
        CLEANUP(stacks_clear) struct stacks stacks = { 0 };
        struct loading loading = { cli, quantities, comparison,
                                   wants_svg(cli, &options->view) ? &stacks : NULL };

        int r = view_check(cli, &options->view, err);
        for (enum side side = SIDE_A; r == 0 && side < N_SIDES; side++)
                r = side_load(&loading, side, arguments[side], err);
        if (r < 0)
                return r;

        quantities_write_means(quantities, comparison);
        warnings_add(comparison);
        gates_judge(comparison, &options->gates);

        if (cli->json)
                cli_print_json(cli, comparison);
        else if (loading.stacks)
                stacks_print(&stacks, comparison, cli_output(cli));
        else
                comparison_print(cli_output(cli), &options->view, comparison);
        return gates_check(comparison, err) > OUTCOME_PASSED ? -EDOM : 0;
}

const struct command diff_command = {
        .name = "diff",
        .arguments = "ID ID",
        .min_arguments = 2,
        .max_arguments = 2,
        .description =
                "Shows what changed from the first session, A, to the second, B: by event,\n"
                "metric, phase, region and symbol. It takes all runs of each, unless the ID names\n"
                "one, or a time range as in ID@10s..20s. Sessions that ran one after the other\n"
                "also differ by the machine's drift, which 'pmuctl compare' avoids.\n"
                "A gate's NAME is an event, a metric, 'elapsed', EVENT/unit, or one with @PLACE\n"
                "for a phase, region or symbol. It also fails if its numbers are incomplete.\n",
        .examples = "  pmuctl stat -r 10 --name before -- ./old\n"
                    "  pmuctl stat -r 10 --name after -- ./new\n"
                    "  pmuctl diff before after --fail-above instructions=2% --fail-below ipc=5%\n"
                    "  pmuctl diff 12.1 12.2 --children\n"
                    "  pmuctl diff base.pmud last -o change.svg\n"
                    "  pmuctl diff server@10s..20s server@50s..1m --by process\n",
        .options_size = sizeof(struct diff_options),
        .groups = { { gate_specs, AT(gates) }, { view_specs, AT(view) } },
        .run = diff_run,
};
