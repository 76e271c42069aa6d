/*
 * What one thread needs to look names up. It reads each source when first asked and remembers it,
 * since a metric has dozens of events and a server hundreds of PMUs. Not for the event loop.
 */
#pragma once

#include "daemon/machine/machine.h"
#include "daemon/machine/sysfs.h"

/* What a PMU's directory in sysfs says. */
struct pmu_files {
        bool is_read;
        struct listing formats;
        struct listing aliases;
        /* What the tables' `Compat` is matched against, or NULL. */
        char *identifier;
};

struct resolver {
        const struct machine *machine;
        /* By PMU. */
        struct pmu_files *files;
        struct tables *tables;
        /* Nobody will read the hints, and finding a near name takes long. */
        bool skips_hints;
};

struct resolver resolver_for(const struct machine *machine);
void resolver_clear(struct resolver *resolver);
DEFINE_CLEAR(struct resolver, resolver_clear)

int resolver_read_pmu(struct resolver *resolver, const struct pmu_files **ret,
                      const struct pmu *pmu, struct error *err);
/* The terms of one of the PMU's aliases. The caller frees them. */
int resolver_read_alias(const struct resolver *resolver, char **ret, const struct pmu *pmu,
                        const char *alias, struct error *err);

/* After this, resolver->tables is set. They may be empty. */
int resolver_load_tables(struct resolver *resolver, struct error *err);
/* Whether an entry of the tables is meant for this PMU. */
bool resolver_entry_is_for(struct resolver *resolver, const struct table_entry *entry,
                           const struct pmu *pmu);
/* False for an entry of another system on a chip, which the tables hold too. */
bool resolver_entry_applies(struct resolver *resolver, const struct table_entry *entry);
/* Adds to the hint for an unknown name what is wrong with the tables, if anything. */
void resolver_hint_at_tables(const struct resolver *resolver, struct error *err);
