#include "daemon/events/known.h"

#include <limits.h>
#include <strings.h>

#include "daemon/machine/vendor/libpfm.h"
#include "proto/text.h"

enum {
        MAX_NAME = 2 * NAME_MAX + 3,
};

struct walk {
        struct resolver *resolver;
        const char *kind;
        known_visitor *visit;
        void *context;
};

static bool walk_wants(const struct walk *walk, const char *kind)
{
        return !walk->kind || string_equal(walk->kind, kind);
}

static int generic_visit(const struct known_event *event, void *context)
{
        const struct walk *walk = context;

        return walk_wants(walk, event->kind) ? walk->visit(event, walk->context) : 0;
}

static int aliases_walk(const struct walk *walk, const struct pmu *pmu)
{
        const struct pmu_files *files;
        struct error ignored;

        int r = resolver_read_pmu(walk->resolver, &files, pmu, &ignored);
        for (size_t i = 0; r == 0 && i < files->aliases.n_names; i++) {
                CLEANUP(free) char *terms = NULL;
                const char *alias = files->aliases.names[i];
                char name[MAX_NAME];

                r = resolver_read_alias(walk->resolver, &terms, pmu, alias, &ignored);
                if (r < 0)
                        return r;
                snprintf(name, sizeof(name), "%s/%s/", pmu->stem, alias);
                r = walk->visit(&(struct known_event){ name, alias, "pmu", terms }, walk->context);
        }
        return r;
}

static int system_walk(struct kernel *kernel, const char *system, known_visitor *visit,
                       void *context)
{
        CLEANUP(listing_clear) struct listing events = { 0 };

        int r = kernel_list(kernel, &events, SYSFS_TRACEPOINTS "/%s", system);
        for (size_t i = 0; r == 0 && i < events.n_names; i++) {
                const char *event = events.names[i];
                char name[MAX_NAME];

                if (string_equal(event, "enable") || string_equal(event, "filter"))
                        continue;
                snprintf(name, sizeof(name), "%s:%s", system, event);
                r = visit(&(struct known_event){ name, NULL, "tracepoint", "Kernel tracepoint" },
                          context);
        }
        return r;
}

static int tracepoints_walk(struct kernel *kernel, known_visitor *visit, void *context)
{
        CLEANUP(listing_clear) struct listing systems = { 0 };

        int r = kernel_list(kernel, &systems, SYSFS_TRACEPOINTS);
        for (size_t i = 0; r == 0 && i < systems.n_names; i++)
                r = system_walk(kernel, systems.names[i], visit, context);
        return r == -EACCES || r == -EPERM ? 0 : r;
}

/* Leaves out what the tables have listed. They write a dot where libpfm4 writes a colon. */
static int libpfm_visit(const char *name, const char *description, void *context)
{
        const struct walk *walk = context;
        char dotted[MAX_NAME];

        snprintf(dotted, sizeof(dotted), "%s", name);
        for (char *colon = dotted; (colon = strchr(colon, ':'));)
                *colon = '.';
        if (tables_find_event(walk->resolver->tables, dotted))
                return 0;
        return walk->visit(&(struct known_event){ name, NULL, "vendor", description },
                           walk->context);
}

static int vendor_walk(struct walk *walk)
{
        struct resolver *resolver = walk->resolver;
        const char *last = "";
        struct error ignored;

        int r = resolver_load_tables(resolver, &ignored);
        for (size_t i = 0; r == 0 && i < resolver->tables->n_events; i++) {
                const struct table_entry *entry = &resolver->tables->events[i].entry;

                if (strcasecmp(entry->name, last) == 0 || !resolver_entry_applies(resolver, entry))
                        continue;
                last = entry->name;
                r = walk->visit(&(struct known_event){ entry->name, NULL, "vendor",
                                                       entry->description, entry->topic },
                                walk->context);
        }
        if (r == 0 && resolver->machine->n_core_pmus > 0)
                r = libpfm_walk(resolver->machine->libpfm, libpfm_visit, walk);
        return r;
}

int known_walk(struct resolver *resolver, const char *kind, bool with_tracepoints,
               known_visitor *visit, void *context)
{
        const struct machine *machine = resolver->machine;
        struct walk walk = { resolver, kind, visit, context };

        int r = generic_walk(machine->n_core_pmus > 0 ? machine->pmus[0].design : machine->design,
                             generic_visit, &walk);
        for (size_t i = 0; r == 0 && walk_wants(&walk, "pmu") && i < machine->n_pmus; i++) {
                const struct pmu *pmu = &machine->pmus[i];

                if (i == 0 || !string_equal(pmu->stem, pmu[-1].stem))
                        r = aliases_walk(&walk, pmu);
        }
        if (r == 0 && walk_wants(&walk, "vendor"))
                r = vendor_walk(&walk);
        if (r == 0 && with_tracepoints && walk_wants(&walk, "tracepoint"))
                r = tracepoints_walk(machine->kernel, visit, context);
        return r;
}

static int candidate_consider(const struct known_event *event, void *context)
{
        struct near_miss *miss = context;
        char aliases[MAX_NAME];
        char *rest = aliases;

        near_miss_consider(miss, event->name);
        snprintf(aliases, sizeof(aliases), "%s", event->aliases ?: "");
        while (rest && *rest)
                near_miss_consider(miss, strsep(&rest, ","));
        return 0;
}

void known_suggest(struct resolver *resolver, const char *word, struct error *err)
{
        struct near_miss miss = { .word = word };
        bool has_colon = strchr(word, ':');

        if (resolver->skips_hints)
                return;

        known_walk(resolver, NULL, has_colon && !resolver->machine->hides_tracepoints,
                   candidate_consider, &miss);
        near_miss_hint(&miss, "'pmuctl list' shows the events of this machine.", err);

        /* Vendors' names have dots or underscores. */
        if (strchr(word, '.') || (strchr(word, '_') && !has_colon))
                resolver_hint_at_tables(resolver, err);
}
