#include "daemon/events/resolver.h"

#include "daemon/machine/vendor/libpfm.h"
#include "daemon/machine/vendor/mapfile.h"

/*
 * For a copy of sysfs without `events`: formulas use these, and the tables leave them to sysfs.
 * Each row is a PMU, an alias and its terms.
 */
static const char *const usual_aliases[][3] = {
        { "cpu", "slots", "umask=0x04" },
        { "cpu", "topdown-retiring", "umask=0x80" },
        { "cpu", "topdown-bad-spec", "umask=0x81" },
        { "cpu", "topdown-fe-bound", "umask=0x82" },
        { "cpu", "topdown-be-bound", "umask=0x83" },
        { "cpu", "topdown-heavy-ops", "umask=0x84" },
        { "cpu", "topdown-br-mispredict", "umask=0x85" },
        { "cpu", "topdown-fetch-lat", "umask=0x86" },
        { "cpu", "topdown-mem-bound", "umask=0x87" },
        { "msr", "tsc", "event=0" },
        { "msr", "aperf", "event=1" },
        { "msr", "mperf", "event=2" },
        { "msr", "smi", "event=4" },
};

struct resolver resolver_for(const struct machine *machine)
{
        libpfm_hold(machine->libpfm);
        return (struct resolver){ .machine = machine };
}

static void files_clear(struct pmu_files *files)
{
        listing_clear(&files->formats);
        listing_clear(&files->aliases);
        free(steal(files->identifier));
}

void resolver_clear(struct resolver *resolver)
{
        for (size_t i = 0; resolver->files && i < resolver->machine->n_pmus; i++)
                files_clear(&resolver->files[i]);
        free(resolver->files);
        tables_unref(resolver->tables);
        libpfm_release(resolver->machine->libpfm);
}

static void aliases_drop_attributes(struct listing *aliases)
{
        static const char *const suffixes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
        size_t n_kept = 0;

        for (size_t i = 0; i < aliases->n_names; i++)
                if (name_find(suffixes, ARRAY_SIZE(suffixes), strrchr(aliases->names[i], '.')) >= 0)
                        free(aliases->names[i]);
                else
                        aliases->names[n_kept++] = aliases->names[i];
        aliases->n_names = n_kept;
}

static int files_read(struct pmu_files *files, struct kernel *kernel, const struct pmu *pmu)
{
        int r = kernel_list(kernel, &files->formats, SYSFS_PMUS "/%s/format", pmu->name);
        if (r == 0)
                r = kernel_list(kernel, &files->aliases, SYSFS_PMUS "/%s/events", pmu->name);
        if (r < 0)
                return r;

        aliases_drop_attributes(&files->aliases);
        kernel_read_text(kernel, &files->identifier, SYSFS_PMUS "/%s/identifier", pmu->name);
        if (files->aliases.n_names > 0)
                return 0;

        for (size_t i = 0; i < ARRAY_SIZE(usual_aliases); i++) {
                if (string_equal(usual_aliases[i][0], "cpu")
                            ? !(pmu->fixed_counters & FIXED_SLOTS)
                            : !string_equal(usual_aliases[i][0], pmu->name))
                        continue;

                char **name = ARRAY_APPEND(files->aliases.names, files->aliases.n_names);
                if (!name || string_set(name, usual_aliases[i][1]) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int resolver_read_pmu(struct resolver *resolver, const struct pmu_files **ret,
                      const struct pmu *pmu, struct error *err)
{
        const struct machine *machine = resolver->machine;

        resolver->files = resolver->files ?: calloc(machine->n_pmus, sizeof(*resolver->files));
        if (!resolver->files)
                return error_no_memory(err);

        struct pmu_files *files = &resolver->files[pmu - machine->pmus];
        int r = files->is_read ? 0 : files_read(files, machine->kernel, pmu);
        if (r < 0) {
                files_clear(files);
                return sysfs_failure(err, r, pmu->name);
        }

        files->is_read = true;
        *ret = files;
        return 0;
}

int resolver_read_alias(const struct resolver *resolver, char **ret, const struct pmu *pmu,
                        const char *alias, struct error *err)
{
        int r = kernel_read_text(resolver->machine->kernel, ret, SYSFS_PMUS "/%s/events/%s",
                                 pmu->name, alias);

        for (size_t i = 0; r == -ENOENT && i < ARRAY_SIZE(usual_aliases); i++)
                if (string_equal(alias, usual_aliases[i][1]))
                        r = string_set(ret, usual_aliases[i][2]);
        return r < 0 ? sysfs_failure(err, r, pmu->name) : 0;
}

int resolver_load_tables(struct resolver *resolver, struct error *err)
{
        resolver->tables = resolver->tables ?: machine_tables(resolver->machine);
        return resolver->tables ? 0 : error_no_memory(err);
}

bool resolver_entry_is_for(struct resolver *resolver, const struct table_entry *entry,
                           const struct pmu *pmu)
{
        const struct pmu_files *files;
        struct error ignored;

        if (entry->pmu ? !table_pmu_matches(entry->pmu, pmu->name) : pmu->kind != PMU_CORE)
                return false;
        return !entry->compat ||
               (resolver_read_pmu(resolver, &files, pmu, &ignored) == 0 && files->identifier &&
                pattern_matches(entry->compat, files->identifier));
}

bool resolver_entry_applies(struct resolver *resolver, const struct table_entry *entry)
{
        for (size_t i = 0; entry->compat && i < resolver->machine->n_pmus; i++)
                if (resolver_entry_is_for(resolver, entry, &resolver->machine->pmus[i]))
                        return true;
        return !entry->compat;
}

void resolver_hint_at_tables(const struct resolver *resolver, struct error *err)
{
        const struct tables *tables = resolver->tables;
        char first[sizeof(err->hint)];

        memcpy(first, err->hint, sizeof(first));
        if (tables && tables->absence)
                error_hint(
                        err,
                        "%s%s%s. For the processor maker's names, install a recent kernel's with "
                        "'sudo pmud-install-tables'.",
                        first, first[0] ? " " : "", tables->absence);
        else if (tables && tables->fault)
                error_hint(err, "%s Some of the event tables cannot be read: %s.", first,
                           tables->fault);
}
