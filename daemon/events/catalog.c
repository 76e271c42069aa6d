#include "daemon/events/catalog.h"

#include <fnmatch.h>
#include <limits.h>

#include "daemon/events/known.h"

/* A cursor is a position in the walk over all known names. */
struct collector {
        const struct catalog_query *query;
        struct catalog_page *page;
        uint64_t position;
};

static bool is_glob(const char *match)
{
        return strpbrk(match, "*?[");
}

bool catalog_name_matches(const struct catalog_query *query, const char *name)
{
        if (!query->match)
                return true;
        if (is_glob(query->match))
                return fnmatch(query->match, name, FNM_CASEFOLD) == 0;
        return strcasestr(name, query->match);
}

bool catalog_text_matches(const struct catalog_query *query, const char *text)
{
        return query->in_descriptions && text && query->match && !is_glob(query->match) &&
               strcasestr(text, query->match);
}

static bool event_matches(const struct known_event *event, const struct catalog_query *query)
{
        char aliases[NAME_MAX + 1];
        char *rest = aliases;

        if (catalog_name_matches(query, event->name) || catalog_text_matches(query, event->topic) ||
            catalog_text_matches(query, event->description))
                return true;

        snprintf(aliases, sizeof(aliases), "%s", event->aliases ?: "");
        while (rest && *rest)
                if (catalog_name_matches(query, strsep(&rest, ",")))
                        return true;
        return false;
}

static int collector_visit(const struct known_event *event, void *context)
{
        struct collector *collector = context;
        const struct catalog_query *query = collector->query;
        struct catalog_page *page = collector->page;
        uint64_t position = collector->position++;

        if (position < query->cursor || !event_matches(event, query))
                return 0;
        if (page->n_entries >= MAX(query->limit, 1)) {
                page->next = position;
                return 1;
        }

        struct catalog_entry *entry = ARRAY_APPEND(page->entries, page->n_entries);
        if (!entry || string_set(&entry->name, event->name) < 0 ||
            string_set(&entry->aliases, event->aliases) < 0 ||
            string_set(&entry->topic, event->topic) < 0 ||
            string_set(&entry->description, event->description ?: "") < 0)
                return -ENOMEM;
        entry->kind = event->kind;
        return 0;
}

/* Takes a failure as the entry's reason, unless it says nothing about the event. */
static int entry_set_reason(struct catalog_entry *entry, const struct error *failure,
                            struct error *err)
{
        if (failure->kind == ERROR_INTERNAL || failure->kind == ERROR_LIMIT) {
                *err = *failure;
                return error_kind_errno(failure->kind);
        }
        return string_set(&entry->reason, failure->message) < 0 ? error_no_memory(err) : 0;
}

static int entry_try(struct catalog_entry *entry, struct resolver *resolver, struct error *err)
{
        CLEANUP(event_list_clear) struct event_list list = { 0 };
        struct error failure = { 0 };

        /* There are thousands, and nothing to learn from looking each up again. */
        if (string_equal(entry->kind, "tracepoint")) {
                entry->restricted = true;
                return 0;
        }

        if (event_list_resolve(&list, resolver, entry->name, &failure) < 0)
                return entry_set_reason(entry, &failure, err);

        entry->restricted = list.events[0].restricted;
        entry->unit = steal(list.events[0].unit);
        if (probe_pmu_event(resolver->machine, &list.events[0], &failure) < 0)
                return entry_set_reason(entry, &failure, err);
        return 0;
}

int catalog_list(struct catalog_page *ret, const struct machine *machine,
                 const struct catalog_query *query, struct error *err)
{
        CLEANUP(resolver_clear) struct resolver resolver = resolver_for(machine);
        struct collector collector = { .query = query, .page = ret };

        *ret = (struct catalog_page){ 0 };
        resolver.skips_hints = true;
        int r = known_walk(&resolver, query->kind, !query->for_user, collector_visit, &collector);
        r = r < 0 ? sysfs_failure(err, r, "its events") : 0;
        for (size_t i = 0; r == 0 && i < ret->n_entries; i++)
                r = entry_try(&ret->entries[i], &resolver, err);

        if (r < 0)
                catalog_page_clear(ret);
        return r;
}

void catalog_page_clear(struct catalog_page *page)
{
        for (size_t i = 0; i < page->n_entries; i++) {
                struct catalog_entry *entry = &page->entries[i];

                free(entry->name);
                free(entry->aliases);
                free(entry->description);
                free(entry->topic);
                free(entry->unit);
                free(entry->reason);
        }
        free(page->entries);
        *page = (struct catalog_page){ 0 };
}
