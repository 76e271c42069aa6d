#include "client/pmuctl/perf/commands.h"
#include "client/pmuctl/perf_stat/report.h"

struct list_options {
        bool names_only;
        bool without_descriptions;
};

static const struct option_spec list_specs[] = {
        { 0, "raw-dump", NULL, option_flag, offsetof(struct list_options, names_only),
          "only the names, on one line" },
        { 0, "no-desc", NULL, option_flag, offsetof(struct list_options, without_descriptions),
          "leave out what vendors' events mean" },
        { 0 },
};

/* pmud's word for a kind, the words that choose it, and what perf calls it. */
static const struct kind {
        const char *name;
        const char *words[2];
        const char *title;
} kinds[] = {
        { "hardware", { "hw", "hardware" }, "Hardware event" },
        { "software", { "sw", "software" }, "Software event" },
        { "tool", { "sw", "software" }, "Tool event" },
        { "cache", { "cache", "hwcache" }, "Hardware cache event" },
        { "pmu", { "pmu" }, "Kernel PMU event" },
        { "vendor", { "pmu" } },
        { "tracepoint", { "tracepoint" }, "Tracepoint event" },
        { "metric", { "metric", "metrics" } },
        { "bundle", { "metricgroup", "metricgroups" } },
};

struct listing {
        FILE *out;
        const struct list_options *options;
        /* The word of some kinds, a pattern, or NULL for all. */
        const char *word;
        bool is_pattern;
};

static bool kind_has_word(const struct kind *kind, const char *word)
{
        return word && (string_equal(kind->words[0], word) || string_equal(kind->words[1], word));
}

static void print_entry(const struct listing *listing, const char *kind_name, const char *name,
                        JSON_ARRAY(struct json_text) aliases, const char *description)
{
        const struct kind *kind = kinds;

        while (kind < kinds + ARRAY_SIZE(kinds) - 1 && !string_equal(kind->name, kind_name))
                kind++;
        if (listing->word && !listing->is_pattern && !kind_has_word(kind, listing->word))
                return;

        CLEANUP(free) char *shown = string_printable(name);
        CLEANUP(free) char *meaning = string_printable(description);
        if (listing->options->names_only) {
                fprintf(listing->out, "%s ", shown);
                return;
        }

        int width = fprintf(listing->out, "  %s", shown);
        JSON_FOREACH(alias, aliases)
                width += fprintf(listing->out, " OR %s", json_text(alias) ?: "");
        if (kind->title)
                fprintf(listing->out, "%*s [%s]", MAX(52 - width, 0), "", kind->title);
        else if (meaning[0] && !listing->options->without_descriptions)
                fprintf(listing->out, "\n       [%s]", meaning);
        fputc('\n', listing->out);
}

static int list_one(struct cli *cli, struct listing listing, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_pmu_events *events = NULL;
        CLEANUP_JSON struct rpc_pmu_metrics *metrics = NULL;

        listing.is_pattern = listing.word;
        for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
                listing.is_pattern &= !kind_has_word(&kinds[i], listing.word);

        field_set_text(params, match, listing.is_pattern ? listing.word : NULL);
        int r = cli_call(cli, RPC(pmu.metrics, params, &metrics), err);
        if (r == 0)
                r = cli_call_all(cli, RPC(pmu.events, params, &events),
                                 KEY_OF(struct rpc_pmu_events, events), SIZE_MAX, err);
        if (r < 0)
                return r;

        FIELD_FOREACH(event, events, events)
                if (field_flag(event, works))
                        print_entry(&listing,
                                    name_find(tool_event_names, ARRAY_SIZE(tool_event_names),
                                              field_text(event, name)) >= 0
                                            ? "tool"
                                            : field_text(event, kind),
                                    field_text(event, name), field(event, aliases),
                                    field_text(event, description));
        FIELD_FOREACH(metric, metrics, metrics)
                if (field_flag(metric, works))
                        print_entry(&listing, "metric", field_text(metric, name), NULL,
                                    field_text(metric, description));
        FIELD_FOREACH(bundle, metrics, bundles)
                print_entry(&listing, "bundle", field_text(bundle, name), NULL,
                            field_text(bundle, description));
        return 0;
}

static int list_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        int r = cli->json ? error_set(err, ERROR_USAGE, "list has no --json; 'pmuctl list' has")
                          : 0;

        for (size_t i = 0; r == 0 && (i == 0 || (arguments[0] && arguments[i])); i++)
                r = list_one(cli, (struct listing){ cli_output(cli), options, arguments[i] }, err);
        return r;
}

const struct command perf_list_command = {
        .name = "list",
        .arguments = "[KIND | PATTERN]...",
        .max_arguments = SIZE_MAX,
        .description =
                "Lists the events and metrics that work here. A KIND is hw, sw, cache, pmu,\n"
                "tracepoint, metric or metricgroup.\n",
        .examples = "  pmud-perf list sw\n"
                    "  pmud-perf list 'sched:*'\n",
        .options_size = sizeof(struct list_options),
        .groups = { { list_specs } },
        .run = list_run,
};
