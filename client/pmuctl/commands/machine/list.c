#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/catalog.h"
#include "client/pmuctl/text/terminal.h"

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

static const char *const sections[] = { "events", "metrics", "bundles" };

static void names_print(FILE *out, const struct json_object *catalog)
{
        for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
                FIELD_FOREACH(entry, catalog, sections[i])
                        if (field_flag(entry, "works"))
                                print_line(out, "%s", field_text(entry, "name") ?: "");
}

static int list_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct list_options *options = values;
        CLEANUP_JSON struct json_object *params = object_new();
        CLEANUP_JSON struct json_object *events = NULL;
        CLEANUP_JSON struct json_object *metrics = NULL;
        CLEANUP_JSON struct json_object *catalog = object_new();
        size_t n_found = 0;
        int r = 0;

        field_set_text(params, "match", arguments[0]);
        if (options->events || !options->metrics)
                r = cli_call_all(cli, "pmu.events", params, "events", SIZE_MAX, &events, err);
        if (r == 0 && (options->metrics || !options->events))
                r = cli_call(cli, "pmu.metrics", params, &metrics, err);
        if (r < 0)
                return r;

        for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
                struct json_object *found =
                        field(events, sections[i]) ?: field(metrics, sections[i]);

                field_set(catalog, sections[i], json_object_get(found));
                n_found += json_object_array_length(field_array(catalog, sections[i]));
        }

        if (n_found == 0 && !cli->json)
                return error_set(err, ERROR_NOT_FOUND, "nothing matches '%s'", arguments[0] ?: "*");
        cli_print(cli, catalog, options->names ? names_print : catalog_print);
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
