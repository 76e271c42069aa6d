#include "daemon/events/known.h"

#include <limits.h>
#include <stdio.h>

#include "daemon/events/generic.h"
#include "daemon/events/terms.h"
#include "daemon/machine/sysfs.h"
#include "daemon/machine/vendor/libpfm.h"
#include "proto/text.h"

enum {
        MAX_NAME = 2 * NAME_MAX + 3,
};

static int aliases_walk(const struct machine *machine, const struct pmu *pmu, known_visitor *visit,
                        void *context)
{
        CLEANUP(listing_clear) struct listing aliases = { 0 };

        int r = terms_list_aliases(&aliases, machine, pmu);
        for (size_t i = 0; r == 0 && i < aliases.n_names; i++) {
                CLEANUP(free) char *terms = NULL;
                const char *alias = aliases.names[i];
                char name[MAX_NAME];

                r = kernel_read_text(machine->kernel, &terms, SYSFS_PMUS "/%s/events/%s", pmu->name,
                                     alias);
                if (r < 0)
                        return r;
                snprintf(name, sizeof(name), "%s/%s/", pmu->stem, alias);
                r = visit(&(struct known_event){ name, alias, "pmu", terms }, context);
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

struct walk {
        known_visitor *visit;
        void *context;
};

static int libpfm_visit(const char *name, const char *description, void *context)
{
        const struct walk *walk = context;

        return walk->visit(&(struct known_event){ name, NULL, "vendor", description },
                           walk->context);
}

int known_walk(const struct machine *machine, bool with_tracepoints, known_visitor *visit,
               void *context)
{
        int r = generic_walk(visit, context);

        for (size_t i = 0; r == 0 && i < machine->n_pmus; i++) {
                const struct pmu *pmu = &machine->pmus[i];

                if (i == 0 || !string_equal(pmu->stem, pmu[-1].stem))
                        r = aliases_walk(machine, pmu, visit, context);
        }
        if (r == 0 && machine->n_core_pmus > 0)
                r = libpfm_walk(machine->libpfm, libpfm_visit, &(struct walk){ visit, context });
        if (r == 0 && with_tracepoints)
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

void known_suggest(const struct machine *machine, const char *word, struct error *err)
{
        struct near_miss miss = { .word = word };

        known_walk(machine, strchr(word, ':') && !machine->hides_tracepoints, candidate_consider,
                   &miss);
        if (miss.best[0])
                error_hint(err, "Did you mean '%s'?", miss.best);
        else
                error_hint(err, "'pmuctl list' shows the events of this machine.");
}
