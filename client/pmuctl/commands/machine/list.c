#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/catalog.h"

struct list_options {
        bool events;
        bool metrics;
        bool names;
};

#define AT(member) offsetof(struct list_options, member)

static const struct option_spec list_specs[] = {
        { 0, "events", NULL, option_flag, AT(events), "only events" },
        { 0, "metrics", NULL, option_flag, AT(metrics), "only metrics and bundles" },
        { 0, "names", NULL, option_flag, AT(names), "only the names that work here, one a line" },
        { 0 },
};

static int list_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct list_options *options = values;
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_pmu_events *events = NULL;
        CLEANUP_JSON struct rpc_pmu_metrics *metrics = NULL;
        CLEANUP_JSON struct catalog *catalog = object_new();
        int r = 0;

        field_set_text(params, match, arguments[0]);
        if (options->events || !options->metrics)
                r = cli_call_all(cli, RPC(pmu.events, params, &events),
                                 KEY_OF(struct rpc_pmu_events, events), SIZE_MAX, err);
        if (r == 0 && (options->metrics || !options->events))
                r = cli_call(cli, RPC(pmu.metrics, params, &metrics), err);
        if (r < 0)
                return r;

        field_set(catalog, events, json_ref(field(events, events)) ?: array_new());
        field_set(catalog, metrics, json_ref(field(metrics, metrics)) ?: array_new());
        field_set(catalog, bundles, json_ref(field(metrics, bundles)) ?: array_new());

        size_t n_found = field_length(catalog, events) + field_length(catalog, metrics) +
                         field_length(catalog, bundles);
        if (n_found == 0 && !cli->json)
                return error_set(err, ERROR_NOT_FOUND, "nothing matches '%s'", arguments[0] ?: "*");
        cli_print(cli, catalog, options->names ? catalog_print_names : catalog_print);
        return 0;
}

const struct command list_command = {
        .name = "list",
        .arguments = "[PATTERN]",
        .max_arguments = 1,
        .description =
                "Lists events, metrics and bundles of metrics, and says of each whether it works\n"
                "here, or why not. PATTERN is a glob or a part of the name, in any letter case.\n",
        .examples = "  pmuctl list\n"
                    "  pmuctl list 'sched:*'\n"
                    "  pmuctl list --metrics cache\n",
        .options_size = sizeof(struct list_options),
        .groups = { { list_specs } },
        .run = list_run,
};
