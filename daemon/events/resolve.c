#include "daemon/events/known.h"

#include <fnmatch.h>
#include <strings.h>

#include "daemon/events/encoding.h"
#include "daemon/machine/vendor/libpfm.h"
#include "proto/text.h"

#define UNCORE_PREFIX "uncore_"

enum {
        /* Every core has it, but sysfs leaves it out. */
        ARM_SOFTWARE_INCREMENT = 0,
        ARM_COMMON_EVENTS = 0x40,
        ARM_EVENT_MASK = 0xffff,
};

/* The functions that try one kind of name give 1 if it is of their kind, 0 if not, or -errno. */
struct lookup {
        struct pmu_event *event;
        struct resolver *resolver;
        const struct machine *machine;
        /* Those of "EVENT/terms/". */
        const struct terms *extra;
        struct error *err;
};

static int add_encoding(const struct lookup *lookup, const struct pmu *pmu,
                        struct perf_event_attr attr)
{
        struct pmu_event *event = lookup->event;
        struct encoding *encoding = ARRAY_APPEND(event->encodings, event->n_encodings);
        if (!encoding)
                return error_no_memory(lookup->err);

        attr.size = sizeof(attr);
        *encoding = (struct encoding){ .pmu = pmu, .attr = attr };
        return 1;
}

static int set_unsupported(const struct lookup *lookup, const char *reason)
{
        struct pmu_event *event = lookup->event;

        free(steal(event->encodings));
        event->n_encodings = 0;
        return string_set(&event->unsupported, reason) < 0 ? error_no_memory(lookup->err) : 1;
}

static int add_terms(const struct lookup *lookup, const struct pmu *pmu, const struct terms *terms)
{
        struct pmu_event *event = lookup->event;
        struct term_encoding encoded;

        int r = terms_encode(&encoded, lookup->resolver, pmu, terms, lookup->err);
        if (r < 0)
                return r;

        struct generic generic = { encoded.attr.type, encoded.attr.config };
        const char *unit = encoded.unit[0] ? encoded.unit : generic_unit(generic);
        if (event->n_encodings > 0 &&
            (event->scale != encoded.scale || !string_equal(event->unit, unit))) {
                error_hint(lookup->err, "Name each PMU in an event of its own.");
                return error_set(lookup->err, ERROR_INVALID_PARAMS,
                                 "'%s' has different units on PMUs '%s' and '%s'", event->name,
                                 event->encodings[0].pmu->name, pmu->name);
        }

        event->scale = encoded.scale;
        if (string_set(&event->unit, unit) < 0)
                return error_no_memory(lookup->err);

        return add_encoding(lookup, pmu, encoded.attr);
}

static int has_alias(const struct lookup *lookup, const struct pmu *pmu, const char *word)
{
        const struct pmu_files *files;

        int r = resolver_read_pmu(lookup->resolver, &files, pmu, lookup->err);
        return r < 0 ? r : listing_find(&files->aliases, word) != NULL;
}

static int add_alias(const struct lookup *lookup, const struct pmu *pmu, const char *alias)
{
        struct terms terms = lookup->extra ? *lookup->extra : (struct terms){ 0 };

        if (terms.n_items == MAX_TERMS)
                return error_set(lookup->err, ERROR_LIMIT, "an event has more than %d terms",
                                 MAX_TERMS);
        terms.items[terms.n_items++] = (struct term){ alias, NULL };
        return add_terms(lookup, pmu, &terms);
}

static int refuse_ambiguous(const struct lookup *lookup, const char *name, const struct pmu *one,
                            const struct pmu *other)
{
        error_hint(lookup->err, "Write %s/%s/ or %s/%s/.", one->stem, name, other->stem, name);
        return error_set(lookup->err, ERROR_INVALID_PARAMS, "several PMUs have an event '%s'",
                         name);
}

static int add_hardware(const struct lookup *lookup, const struct pmu *pmu, struct generic generic)
{
        struct perf_event_attr attr = { .type = generic.type,
                                        .config = pmu_generic_config(pmu, generic.config) };

        if (lookup->machine->n_core_pmus == 1 || pmu->extended_type)
                return add_encoding(lookup, pmu, attr);

        /* This kernel would give a generic event to just one type of core, of its own choice. */
        const char *alias = generic_arm_alias(generic);
        int r = alias ? has_alias(lookup, pmu, alias) : 0;
        if (r == 0)
                return set_unsupported(lookup, "not every type of core here has this event");
        return r < 0 ? r : add_alias(lookup, pmu, alias);
}

static int try_generic(const struct lookup *lookup, const char *name)
{
        const struct machine *machine = lookup->machine;
        struct generic generic;
        int r = 1;

        if (!generic_find(&generic, name))
                return 0;
        if (generic.type == PERF_TYPE_SOFTWARE) {
                struct perf_event_attr attr = { .type = generic.type, .config = generic.config };

                lookup->event->is_off_cpu = generic.is_off_cpu;
                if (string_set(&lookup->event->unit, generic_unit(generic)) < 0)
                        return error_no_memory(lookup->err);
                return add_encoding(lookup, machine_find_pmu(machine, attr.type), attr);
        }

        if (machine->n_core_pmus == 0)
                return set_unsupported(lookup, NO_CORE_PMU);
        for (size_t i = 0; r > 0 && i < machine->n_core_pmus && !lookup->event->unsupported; i++)
                r = add_hardware(lookup, &machine->pmus[i], generic);
        return r;
}

static int try_tool(const struct lookup *lookup, const char *name)
{
        /* config1 means nothing to the kernel. It keeps runs from sharing the wrong time. */
        struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_DUMMY,
                                        .config1 = generic_find_tool(name),
                                        .exclude_kernel = 1,
                                        .exclude_hv = 1 };

        lookup->event->tool = generic_find_tool(name);
        if (lookup->event->tool == TOOL_NONE)
                return 0;
        if (string_set(&lookup->event->unit, "ns") < 0)
                return error_no_memory(lookup->err);
        return add_encoding(lookup, machine_find_pmu(lookup->machine, attr.type), attr);
}

static int try_raw(const struct lookup *lookup, const char *name)
{
        const struct machine *machine = lookup->machine;
        uint64_t config;

        int r = terms_parse_raw(&config, name);
        if (r == -ERANGE)
                return error_set(lookup->err, ERROR_INVALID_PARAMS,
                                 "raw event '%s' has more than 64 bits", name);
        if (r < 0)
                return 0;
        if (machine->n_core_pmus == 0)
                return set_unsupported(lookup, NO_CORE_PMU);

        for (size_t i = 0; r >= 0 && i < machine->n_core_pmus; i++) {
                const struct pmu *pmu = &machine->pmus[i];
                uint32_t type = machine->n_core_pmus > 1 ? pmu->type : PERF_TYPE_RAW;

                r = add_encoding(lookup, pmu,
                                 (struct perf_event_attr){ .type = type, .config = config });
        }
        return r;
}

static int try_breakpoint(const struct lookup *lookup, const char *name)
{
        const struct pmu *pmu = machine_find_pmu(lookup->machine, PERF_TYPE_BREAKPOINT);
        struct perf_event_attr attr;

        if (!breakpoint_is_named(name))
                return 0;

        int r = breakpoint_parse(&attr, name, lookup->err);
        if (r < 0)
                return r;
        return pmu ? add_encoding(lookup, pmu, attr)
                   : set_unsupported(lookup, "this kernel has no hardware breakpoints");
}

/* Adds up over types of core and over the boxes of one unit, but not over different units. */
static int try_alias(const struct lookup *lookup, const char *name)
{
        const struct machine *machine = lookup->machine;
        const struct pmu *first = NULL;

        for (const struct pmu *pmu = machine->pmus; pmu < machine->pmus + machine->n_pmus; pmu++) {
                if (first && first->kind == PMU_CORE && pmu->kind != PMU_CORE)
                        break;

                int r = has_alias(lookup, pmu, name);
                if (r > 0 && first && pmu->kind != PMU_CORE &&
                    !string_equal(first->stem, pmu->stem))
                        return refuse_ambiguous(lookup, name, first, pmu);
                if (r > 0) {
                        first = first ?: pmu;
                        r = add_alias(lookup, pmu, name);
                }
                if (r < 0)
                        return r;
        }
        if (!first && machine->n_core_pmus == 0 && fnmatch("topdown-*", name, FNM_CASEFOLD) == 0)
                return set_unsupported(lookup, NO_CORE_PMU);
        return first != NULL;
}

/* Gives it an encoding on each PMU that the entry is for, unless an earlier entry has. */
static int add_table_event(const struct lookup *lookup, const struct table_entry *entry)
{
        const struct machine *machine = lookup->machine;
        const struct pmu_event *event = lookup->event;
        size_t n_before = event->n_encodings;
        int r = 0;

        for (const struct pmu *pmu = machine->pmus; r >= 0 && pmu < machine->pmus + machine->n_pmus;
             pmu++) {
                if (!resolver_entry_is_for(lookup->resolver, entry, pmu) ||
                    event_encoding_for(event, pmu))
                        continue;
                if (n_before > 0 &&
                    (pmu->kind != PMU_CORE || event->encodings[0].pmu->kind != PMU_CORE))
                        return refuse_ambiguous(lookup, entry->name, event->encodings[0].pmu, pmu);
                r = add_alias(lookup, pmu, entry->name);
        }
        return r;
}

static int encoding_compare(const void *left, const void *right)
{
        const struct encoding *a = left, *b = right;

        return (a->pmu > b->pmu) - (a->pmu < b->pmu);
}

static int try_tables(const struct lookup *lookup, const char *name)
{
        struct resolver *resolver = lookup->resolver;
        struct pmu_event *event = lookup->event;
        const struct table_entry *known = NULL;
        char reason[256];

        int r = strchr(name, ':') ? 1 : resolver_load_tables(resolver, lookup->err);
        if (r != 0)
                return MIN(r, 0);

        for (const struct table_event *found = tables_find_event(resolver->tables, name); found;
             found = tables_next_event(resolver->tables, found)) {
                if (found->entry.fault)
                        return error_set(lookup->err, ERROR_INVALID_PARAMS, "%s",
                                         found->entry.fault);
                if (resolver_entry_applies(resolver, &found->entry))
                        known = &found->entry;
                if ((r = add_table_event(lookup, &found->entry)) < 0)
                        return r;
        }
        if (event->n_encodings > 0)
                qsort(event->encodings, event->n_encodings, sizeof(*event->encodings),
                      encoding_compare);
        if (!known || event->n_encodings > 0)
                return known != NULL;

        snprintf(reason, sizeof(reason), "this machine exposes no '%s' PMU", known->pmu ?: "");
        return set_unsupported(lookup, known->pmu ? reason : NO_CORE_PMU);
}

/* -ENOENT if there is none of this name, and -ENODEV if there are none at all. */
static int tracepoint_find(struct kernel *kernel, uint64_t *ret, const char *name)
{
        CLEANUP(listing_clear) struct listing systems = { 0 };
        CLEANUP(listing_clear) struct listing events = { 0 };
        const char *colon = strchr(name, ':');
        CLEANUP(free) char *word = strndup(name, (size_t)(colon - name));
        if (!word)
                return -ENOMEM;

        int r = kernel_list(kernel, &systems, SYSFS_TRACEPOINTS);
        if (r < 0 || systems.n_names == 0)
                return r < 0 ? r : -ENODEV;
        const char *system = listing_find(&systems, word);
        if (!system)
                return -ENOENT;

        r = kernel_list(kernel, &events, SYSFS_TRACEPOINTS "/%s", system);
        if (r < 0)
                return r;
        const char *event = listing_find(&events, colon + 1);
        if (!event)
                return -ENOENT;

        r = kernel_read_number(kernel, ret, SYSFS_TRACEPOINTS "/%s/%s/id", system, event);
        return r == -ENOTDIR ? -ENOENT : r;
}

static int try_vendor(const struct lookup *lookup, const char *name)
{
        const struct machine *machine = lookup->machine;
        struct perf_event_attr attr;

        int r = libpfm_encode(machine->libpfm, &attr, name, lookup->err);
        if (r < 0)
                known_suggest(lookup->resolver, name, lookup->err);
        if (r <= 0)
                return r;

        const struct pmu *pmu = machine_find_pmu(machine, attr.type);
        if (!pmu && attr.type == PERF_TYPE_RAW && machine->n_core_pmus == 1)
                pmu = machine_core_pmu(machine);
        if (pmu)
                return add_encoding(lookup, pmu, attr);
        return set_unsupported(lookup, machine->n_core_pmus == 0
                                               ? NO_CORE_PMU
                                               : "libpfm4 does not say which PMU counts it");
}

/* An entry that is broken, or too new for this kernel, takes no name away from libpfm4. */
static int try_tables_or_vendor(const struct lookup *lookup, const char *name)
{
        struct lookup quiet = *lookup;
        struct error ignored = { 0 };

        int r = try_tables(lookup, name);
        if (r >= 0 || lookup->event->n_encodings > 0)
                return r;

        quiet.err = &ignored;
        return try_vendor(&quiet, name) > 0 ? 1 : r;
}

static bool looks_like_tracepoint(const char *name)
{
        const char *colon = strchr(name, ':');

        return colon && colon > name && colon[1] && !strpbrk(colon + 1, ":=");
}

/* "a:b" may be either. Without a list of tracepoints, what no vendor knows is taken for one. */
static int try_tracepoint_or_vendor(const struct lookup *lookup, const char *name)
{
        const struct pmu *pmu = machine_find_pmu(lookup->machine, PERF_TYPE_TRACEPOINT);
        int found = -ENOENT;
        uint64_t id = 0;

        if (looks_like_tracepoint(name))
                found = pmu ? tracepoint_find(lookup->machine->kernel, &id, name) : -ENODEV;
        if (found == 0)
                return add_encoding(lookup, pmu,
                                    (struct perf_event_attr){ .type = pmu->type, .config = id });

        int r = try_vendor(lookup, name);
        if (r != 0 || found == -ENOENT)
                return r;

        lookup->event->restricted = "tracepoints";
        if (found == -ENODEV)
                return set_unsupported(lookup, "no tracefs is mounted at /sys/kernel/tracing");
        if (found == -EACCES || found == -EPERM)
                return set_unsupported(lookup, "the daemon may not read /sys/kernel/tracing");
        return sysfs_failure(lookup->err, found, name);
}

/* Arm opens any number, and counts 0 for an event that it lacks. Of the common ones sysfs tells. */
static int check_implemented(const struct lookup *lookup)
{
        for (size_t i = 0; i < lookup->event->n_encodings; i++) {
                const struct encoding *encoding = &lookup->event->encodings[i];
                const struct pmu *pmu = encoding->pmu;
                uint64_t number = encoding->attr.config & ARM_EVENT_MASK;

                if (pmu->design != DESIGN_ARM || !encoding_is_raw(encoding) ||
                    number == ARM_SOFTWARE_INCREMENT || number >= ARM_COMMON_EVENTS)
                        continue;

                int r = terms_has_event(lookup->resolver, pmu, number, lookup->err);
                if (r < 0)
                        return r;
                if (r == 0) {
                        r = set_unsupported(lookup, "a core here does not implement the event");
                        return MIN(r, 0);
                }
        }
        return 0;
}

static int lookup_finish(const struct lookup *lookup, int found)
{
        return found < 0 ? found : check_implemented(lookup);
}

int resolve_name(struct pmu_event *event, struct resolver *resolver, const char *name,
                 struct error *err)
{
        static int (*const kinds[])(const struct lookup *, const char *) = {
                try_generic,
                try_tool,
                try_raw,
                try_breakpoint,
                try_alias,
                try_tables_or_vendor,
                try_tracepoint_or_vendor,
        };
        const struct lookup lookup = { event, resolver, resolver->machine, .err = err };

        for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
                int r = kinds[i](&lookup, name);
                if (r != 0)
                        return lookup_finish(&lookup, r);
        }

        known_suggest(resolver, name, err);
        return error_set(err, ERROR_INVALID_PARAMS, "unknown event '%s'", name);
}

/* An uncore box also answers to its stem and to a glob, with or without "uncore_". */
static bool pmu_is_named(const struct pmu *pmu, const char *word)
{
        if (pmu->kind != PMU_UNCORE)
                return strcasecmp(pmu->name, word) == 0;
        if (table_pmu_matches(word, pmu->name))
                return true;

        size_t skip = strlen(UNCORE_PREFIX);
        if (strncmp(pmu->stem, UNCORE_PREFIX, skip) != 0 ||
            strncasecmp(word, UNCORE_PREFIX, skip) == 0)
                skip = 0;
        return strcasecmp(pmu->stem + skip, word) == 0 ||
               fnmatch(word, pmu->name + skip, FNM_CASEFOLD) == 0;
}

/* A core PMU also takes the generic names, as in cpu_atom/cycles/. */
static int add_pmu_terms(const struct lookup *lookup, const struct pmu *pmu,
                         const struct terms *terms)
{
        const struct term *term = &terms->items[0];
        struct generic generic;

        if (pmu->kind == PMU_CORE && terms->n_items == 1 && !term->value &&
            generic_find(&generic, term->key) && generic.type != PERF_TYPE_SOFTWARE) {
                int r = has_alias(lookup, pmu, term->key);
                if (r <= 0)
                        return r < 0 ? r : add_hardware(lookup, pmu, generic);
        }
        return add_terms(lookup, pmu, terms);
}

static int refuse_pmu(const struct machine *machine, const char *prefix, struct error *err)
{
        struct near_miss miss = { .word = prefix };

        for (size_t i = 0; i < machine->n_pmus; i++)
                near_miss_consider(&miss, machine->pmus[i].stem);

        if (!miss.best[0] && strcasecmp(prefix, "cpu") == 0)
                error_hint(err, "Did you mean '%s'?", machine->pmus[0].name);
        else
                near_miss_hint(&miss, "'pmuctl info' shows the PMUs of this machine.", err);
        return error_set(err, ERROR_INVALID_PARAMS, "unknown PMU '%s'", prefix);
}

int resolve_terms(struct pmu_event *event, struct resolver *resolver, const char *prefix,
                  const struct terms *terms, struct error *err)
{
        const struct machine *machine = resolver->machine;
        struct lookup lookup = { event, resolver, machine, .err = err };
        int r = 0;

        for (size_t i = 0; r >= 0 && i < machine->n_pmus; i++)
                if (pmu_is_named(&machine->pmus[i], prefix))
                        r = add_pmu_terms(&lookup, &machine->pmus[i], terms);

        if (r == 0 && machine->n_core_pmus == 0 && strcasecmp(prefix, "cpu") == 0)
                r = set_unsupported(&lookup, NO_CORE_PMU);
        if (r != 0)
                return lookup_finish(&lookup, r);

        /* Any event takes a name and a rate, as in cycles/name=clock,period=1000000/. */
        if (terms->n_items == 0)
                return resolve_name(event, resolver, prefix, err);

        struct generic generic;
        if (generic_find(&generic, prefix))
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "'%s' takes no term but name=, period= and freq=", prefix);

        lookup.extra = terms;
        r = try_alias(&lookup, prefix) ?: try_tables(&lookup, prefix);
        if (r != 0)
                return lookup_finish(&lookup, r);

        r = refuse_pmu(machine, prefix, err);
        if (strchr(prefix, '.'))
                resolver_hint_at_tables(resolver, err);
        return r;
}
