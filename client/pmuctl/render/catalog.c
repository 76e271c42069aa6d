#include "client/pmuctl/render/render.h"

#include "client/pmuctl/text/terminal.h"

/* A metric and a bundle have most of the keys that an event has. */
static char *describe_entry(const struct rpc_catalog_entry *entry)
{
        CLEANUP(free) char *aliases = describe_list(field(entry, aliases), ", ");
        CLEANUP(free)
        char *members =
                describe_list(field((const struct rpc_bundle_definition *)entry, metrics), ", ");
        struct buffer text = { 0 };
        const char *about = members[0] ? members : field_text(entry, description) ?: "";

        /* A vendor's name says little, and may have been found by its description. */
        if (field_flag(entry, works))
                buffer_add_text(&text, about);
        else if (about[0] && (field(entry, topic) ||
                              field((const struct rpc_metric_definition *)entry, groups)))
                buffer_add_format(&text, "%s [%s]", field_text(entry, reason) ?: "", about);
        else
                buffer_add_text(&text, field_text(entry, reason) ?: "");
        for (char *end = text.data; end && (end = strchr(end, '\n'));)
                *end = ' ';
        if (aliases[0])
                buffer_add_format(&text, "%s(also %s)", text.size > 0 ? " " : "", aliases);
        return string_from_buffer(&text);
}

struct section {
        const char *title;
        JSON_ARRAY(struct rpc_catalog_entry) entries;
        /* They are many and have long names, so they get a table of their own. */
        bool tracepoints;
};

static void add_entries(struct table *table, const struct section *section, bool works)
{
        JSON_FOREACH(entry, section->entries) {
                if (field_flag(entry, works) != works ||
                    field_is(entry, kind, "tracepoint") != section->tracepoints)
                        continue;

                CLEANUP(free) char *description = describe_entry(entry);
                const char *for_whom = field_flag(entry, restricted) ? "operators" : "yes";

                table_row(table);
                table_left(table, section->title, field_text(entry, name));
                table_left(table, "KIND", section->tracepoints ? NULL : field_text(entry, kind));
                table_left(table, "TOPIC", field_text(entry, topic));
                table_left(table, "WORKS", works ? for_whom : "no");
                table_left(table, "DESCRIPTION, OR WHY NOT", description);
        }
}

void catalog_print_names(FILE *out, const struct catalog *catalog)
{
        JSON_ARRAY(struct rpc_catalog_entry) lists[] = { field(catalog, events),
                                                         (void *)field(catalog, metrics),
                                                         (void *)field(catalog, bundles) };

        for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
                JSON_FOREACH(entry, lists[i])
                        if (field_flag(entry, works))
                                print_line(out, "%s", field_text(entry, name) ?: "");
}

void catalog_print(FILE *out, const struct catalog *catalog)
{
        const struct section sections[] = {
                { "EVENT", field(catalog, events) },
                { "TRACEPOINT", field(catalog, events), true },
                { "METRIC", (void *)field(catalog, metrics) },
                { "BUNDLE", (void *)field(catalog, bundles) },
        };
        bool printed = false;

        for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
                CLEANUP(table_clear) struct table table = { 0 };

                add_entries(&table, &sections[i], true);
                add_entries(&table, &sections[i], false);

                if (printed && table.n_rows > 0)
                        fputc('\n', out);
                printed |= table.n_rows > 0;
                table_print(&table, out);
        }
}
