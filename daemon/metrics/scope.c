#include "daemon/metrics/scope.h"

#include <math.h>
#include <strings.h>

#include "proto/text.h"

enum constant {
        SMT_ON,
        CORE_WIDE,
        NUM_CPUS,
        NUM_CPUS_ONLINE,
        NUM_CORES,
        NUM_DIES,
        NUM_PACKAGES,
        SYSTEM_TSC_FREQ,
        SLOTS,
        HAS_PMEM,
        IS_AMD,
};

static const char *const constant_names[MAX_CONSTANTS] = {
        [SMT_ON] = "smt_on",
        [CORE_WIDE] = "core_wide",
        [NUM_CPUS] = "num_cpus",
        [NUM_CPUS_ONLINE] = "num_cpus_online",
        [NUM_CORES] = "num_cores",
        [NUM_DIES] = "num_dies",
        [NUM_PACKAGES] = "num_packages",
        [SYSTEM_TSC_FREQ] = "system_tsc_freq",
        [SLOTS] = "slots",
        [HAS_PMEM] = "has_pmem",
        [IS_AMD] = "is_amd",
};

struct metric_scope metric_scope_for(struct metric_library *library, const struct machine *machine,
                                     const struct target *target)
{
        return (struct metric_scope){ resolver_for(machine), metric_library_get(library), target };
}

void metric_scope_clear(struct metric_scope *scope)
{
        resolver_clear(&scope->resolver);
        definitions_unref(scope->definitions);
}

static double unless_zero(uint64_t number)
{
        return number > 0 ? (double)number : NAN;
}

static double constant_read(const struct metric_scope *scope, enum constant which)
{
        const struct machine *machine = scope->resolver.machine;
        const struct target *target = scope->target;
        struct cpuset online;
        uint64_t slots = 0;

        switch (which) {
        case SMT_ON:
                return topology_has_smt(machine);
        case CORE_WIDE:
                return scope_is_for_cpus(scope) &&
                       (!target || target->all_cpus ||
                        topology_are_whole_cores(machine, &target->cpus));
        case NUM_CPUS:
                return (double)cpuset_count(&machine->present);
        case NUM_CPUS_ONLINE:
                return machine_online_cpus(machine, &online) < 0 ? NAN
                                                                 : (double)cpuset_count(&online);
        case NUM_CORES:
                return unless_zero(topology_count(machine, "core"));
        case NUM_DIES:
                return unless_zero(topology_count(machine, "die"));
        case NUM_PACKAGES:
                return unless_zero(topology_count(machine, "package"));
        case SYSTEM_TSC_FREQ:
                return unless_zero(topology_tsc_hz());
        case SLOTS:
                kernel_read_number(machine->kernel, &slots, SYSFS_PMUS "/%s/caps/slots",
                                   machine->pmus[0].name);
                return unless_zero(slots);
        case HAS_PMEM:
                return topology_has_persistent_memory(machine);
        case IS_AMD:
                return machine->design == DESIGN_AMD;
        }
        return NAN;
}

int scope_constant(struct metric_scope *scope, double *ret, const char *name)
{
        for (unsigned i = 0; constant_names[i]; i++) {
                if (strcasecmp(name, constant_names[i]) != 0)
                        continue;
                if (!(scope->known_constants >> i & 1))
                        scope->constants[i] = constant_read(scope, i);
                scope->known_constants |= 1U << i;
                *ret = scope->constants[i];
                return 0;
        }
        return -ENOENT;
}

const char *metric_ref_name(const struct metric_ref *ref, char name[static LIMIT_NAME_BYTES + 1])
{
        if (ref->is_qualified)
                snprintf(name, LIMIT_NAME_BYTES + 1, "%s/%s/", ref->pmu->name,
                         ref->table->entry.name);
        else
                snprintf(name, LIMIT_NAME_BYTES + 1, "%s",
                         ref->own ? ref->own->name : ref->table->entry.name);
        return name;
}

const char *metric_ref_unit(const struct metric_ref *ref)
{
        return ref->own ? ref->own->unit : ref->table->entry.unit;
}

void metric_refs_clear(struct metric_refs *refs)
{
        free(refs->items);
        *refs = (struct metric_refs){ 0 };
}

const char *name_list_next(const char **list, char name[static LIMIT_NAME_BYTES + 1])
{
        if (!*list || !*(*list += strspn(*list, "; ")))
                return NULL;

        size_t size = strcspn(*list, ";");
        snprintf(name, LIMIT_NAME_BYTES + 1, "%.*s", (int)size, *list);
        *list += size;
        return name;
}

bool name_list_has(const char *list, const char *name)
{
        char item[LIMIT_NAME_BYTES + 1];

        while (name_list_next(&list, item))
                if (strcasecmp(item, name) == 0)
                        return true;
        return false;
}

/* The core PMU that the entry names, or the only one. */
static const struct pmu *entry_core_pmu(struct resolver *resolver, const struct table_entry *entry)
{
        const struct machine *machine = resolver->machine;

        for (size_t i = 0; (entry->pmu || machine->n_core_pmus == 1) && i < machine->n_core_pmus;
             i++)
                if (resolver_entry_is_for(resolver, entry, &machine->pmus[i]))
                        return &machine->pmus[i];
        return NULL;
}

bool scope_refer(struct metric_scope *scope, struct metric_ref *ret,
                 const struct table_metric *metric)
{
        struct resolver *resolver = &scope->resolver;
        const struct table_entry *entry = &metric->entry;
        const struct tables *tables = resolver->tables;

        *ret = (struct metric_ref){ .table = metric, .pmu = entry_core_pmu(resolver, entry) };
        if (!ret->pmu && entry->pmu && strncmp(entry->pmu, "cpu_", strlen("cpu_")) == 0)
                return resolver->machine->n_core_pmus == 0;

        for (size_t i = 0; ret->pmu && resolver->machine->n_core_pmus > 1 && i < tables->n_metrics;
             i++)
                ret->is_qualified |= &tables->metrics[i] != metric &&
                                     strcasecmp(tables->metrics[i].entry.name, entry->name) == 0;
        return resolver_entry_applies(resolver, entry);
}

bool scope_find_in_tables(struct metric_scope *scope, struct metric_ref *ret, const char *name,
                          const struct pmu *pmu)
{
        const struct tables *tables = scope->resolver.tables;
        struct metric_ref ref;
        bool is_found = false;

        for (size_t i = 0; i < tables->n_metrics; i++) {
                if (strcasecmp(tables->metrics[i].entry.name, name) != 0 ||
                    !scope_refer(scope, &ref, &tables->metrics[i]) ||
                    (pmu && ref.pmu && ref.pmu != pmu))
                        continue;
                if (!is_found || (ref.pmu == pmu && ret->pmu != pmu))
                        *ret = ref;
                is_found = true;
        }
        return is_found;
}

static int refs_add(struct metric_refs *refs, struct metric_ref ref)
{
        if (!ARRAY_APPEND(refs->items, refs->n_items))
                return -ENOMEM;
        refs->items[refs->n_items - 1] = ref;
        return 0;
}

static int refs_add_own(struct metric_refs *refs, const struct definitions *definitions,
                        const struct definition *own)
{
        int r = 0;

        refs->is_bundle = own->is_bundle;
        if (!own->is_bundle)
                return refs_add(refs, (struct metric_ref){ own });
        for (size_t i = 0; r == 0 && i < own->n_parts; i++)
                r = refs_add(refs, (struct metric_ref){
                                           definitions_find(definitions, own->parts[i], NULL) });
        return r;
}

/* pmu, unless it is NULL, names the type of core. */
static int refs_add_from_tables(struct metric_refs *refs, struct metric_scope *scope,
                                const char *name, const char *pmu, bool as_group)
{
        const struct tables *tables = scope->resolver.tables;
        struct metric_ref ref;
        int r = 0;

        refs->is_bundle = as_group;
        for (size_t i = 0; r == 0 && i < tables->n_metrics; i++) {
                const struct table_metric *metric = &tables->metrics[i];

                if (as_group ? !name_list_has(metric->groups, name)
                             : strcasecmp(metric->entry.name, name) != 0)
                        continue;
                if (!scope_refer(scope, &ref, metric) ||
                    (pmu && ref.pmu && strcasecmp(ref.pmu->name, pmu) != 0))
                        continue;
                ref.is_qualified |= pmu && ref.pmu && !as_group;
                r = refs_add(refs, ref);
        }
        return r;
}

static int refuse_name(struct metric_scope *scope, const char *name, struct error *err)
{
        const struct tables *tables = scope->resolver.tables;
        struct near_miss miss = { .word = name };
        char group[LIMIT_NAME_BYTES + 1];

        for (size_t i = 0; i < scope->definitions->n_items; i++)
                near_miss_consider(&miss, scope->definitions->items[i].name);
        for (size_t i = 0; i < tables->n_metrics; i++) {
                near_miss_consider(&miss, tables->metrics[i].entry.name);
                for (const char *groups = tables->metrics[i].groups;
                     name_list_next(&groups, group);)
                        near_miss_consider(&miss, group);
        }

        if (miss.best[0] && strcasecmp(miss.best, name) != 0) {
                error_hint(err, "Did you mean '%s'?", miss.best);
        } else {
                error_hint(err, "'pmuctl list' shows the metrics and bundles.");
                resolver_hint_at_tables(&scope->resolver, err);
        }
        return error_set(err, ERROR_INVALID_PARAMS, "unknown metric '%s'", name);
}

int scope_find(struct metric_scope *scope, struct metric_refs *ret, const char *name,
               struct error *err)
{
        const struct definition *own = definitions_find(scope->definitions, name, NULL);
        char pmu[LIMIT_NAME_BYTES + 1], inner[LIMIT_NAME_BYTES + 1];
        int end = 0;

        if (own)
                return refs_add_own(ret, scope->definitions, own) < 0 ? error_no_memory(err) : 0;

        int r = resolver_load_tables(&scope->resolver, err);
        if (r < 0)
                return r;

        bool is_qualified = sscanf(name, "%255[^/]/%255[^/]/%n", pmu, inner, &end) == 2 &&
                            end > 0 && !name[end];
        for (int as_group = 0; as_group <= 1 && ret->n_items == 0; as_group++)
                if (refs_add_from_tables(ret, scope, is_qualified ? inner : name,
                                         is_qualified ? pmu : NULL, as_group) < 0)
                        return error_no_memory(err);
        return ret->n_items > 0 ? 0 : refuse_name(scope, name, err);
}
