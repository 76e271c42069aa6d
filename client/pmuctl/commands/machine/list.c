#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/render.h"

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

/* perf's word for a kind, and the protocol's words for its events. */
static const struct kind {
        const char *word;
        const char *events[2];
        bool has_metrics;
        bool has_bundles;
} kinds[] = {
        { "hw", { "hardware" } },
        { "hardware", { "hardware" } },
        { "sw", { "software" } },
        { "software", { "software" } },
        { "cache", { "cache" } },
        { "hwcache", { "cache" } },
        { "tracepoint", { "tracepoint" } },
        { "pmu", { "pmu", "vendor" } },
        { "metric", .has_metrics = true },
        { "metrics", .has_metrics = true },
        { "metricgroup", .has_bundles = true },
        { "metricgroups", .has_bundles = true },
};

/* A kind that an option rules out is a pattern, as in "--metrics cache". */
static const struct kind *kind_find(const char *word, const struct list_options *options)
{
        for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
                if (string_equal(kind->word, word) &&
                    (options->events == options->metrics || options->events == !!kind->events[0]))
                        return kind;
        return NULL;
}

/* kind is the protocol's, or NULL for all. */
static int add_events(struct cli *cli, struct catalog *catalog, struct rpc_params *params,
                      const char *kind, struct error *err)
{
        CLEANUP_JSON struct rpc_pmu_events *events = NULL;

        field_set_text(params, kind, kind);
        int r = cli_call_all(cli, RPC(pmu.events, params, &events),
                             KEY_OF(struct rpc_pmu_events, events), SIZE_MAX, err);
        field_remove(params, kind);
        FIELD_FOREACH(event, events, events)
                field_append(catalog, events, json_ref(event));
        return r;
}

static int list_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct list_options *options = values;
        const struct kind *kind = kind_find(arguments[0], options);
        const char *pattern = arguments[kind != NULL];
        bool with_definitions = !kind && (options->metrics || !options->events);
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_pmu_metrics *metrics = NULL;
        CLEANUP_JSON struct catalog *catalog = object_new();
        int r = 0;

        if (!kind && pattern && arguments[1]) {
                error_hint(err,
                           "The kinds are hw, sw, cache, tracepoint, pmu, metric and metricgroup.");
                return error_set(err, ERROR_USAGE, "'%s' is no kind, so no pattern can follow it",
                                 pattern);
        }

        field_set_text(params, match, pattern);
        field_set_flag(params, descriptions, !options->names);
        field_set(catalog, events, array_new());
        if (!kind && (options->events || !options->metrics))
                r = add_events(cli, catalog, params, NULL, err);
        for (size_t i = 0; r == 0 && kind && i < ARRAY_SIZE(kind->events) && kind->events[i]; i++)
                r = add_events(cli, catalog, params, kind->events[i], err);
        if (r == 0 && (with_definitions || (kind && !kind->events[0])))
                r = cli_call(cli, RPC(pmu.metrics, params, &metrics), err);
        if (r < 0)
                return r;

        if (metrics && kind && !kind->has_metrics)
                field_remove(metrics, metrics);
        if (metrics && kind && !kind->has_bundles)
                field_remove(metrics, bundles);
        field_set(catalog, metrics, json_ref(field(metrics, metrics)) ?: array_new());
        field_set(catalog, bundles, json_ref(field(metrics, bundles)) ?: array_new());

        size_t n_found = field_length(catalog, events) + field_length(catalog, metrics) +
                         field_length(catalog, bundles);
        if (n_found == 0 && !cli->json)
                return error_set(err, ERROR_NOT_FOUND, "nothing matches '%s'", pattern ?: arguments[0] ?: "*");
        cli_print(cli, catalog, options->names ? catalog_print_names : catalog_print);
        return 0;
}

const struct command list_command = {
        .name = "list",
        .arguments = "[KIND] [PATTERN]",
        .max_arguments = 2,
        .description =
                "Lists events, metrics and bundles of metrics, and says of each whether it works\n"
                "here, or why not. KIND is hw, sw, cache, tracepoint, pmu, metric or metricgroup.\n"
                "PATTERN is a glob for the name, or a part of the name, topic or description, in\n"
                "any letter case.\n",
        .examples = "  pmuctl list\n"
                    "  pmuctl list 'sched:*'\n"
                    "  pmuctl list pmu 'page walk'\n"
                    "  pmuctl list metric cache\n",
        .options_size = sizeof(struct list_options),
        .groups = { { list_specs } },
        .run = list_run,
};
