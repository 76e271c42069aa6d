#include "daemon/metrics/listing.h"

#include <strings.h>

#include "daemon/metrics/resolved.h"

#define GROUP_SUFFIX "_group"
#define PRECISE_SUFFIX "_PS"

enum {
        MAX_LEVEL = 9,
};

typedef char name_text[LIMIT_NAME_BYTES + 1];

/* Intel and Arm call the levels TopdownL1 and so on, and AMD PipelineL1. */
static unsigned ref_level(const struct metric_ref *ref)
{
        static const char *const prefixes[] = { "TopdownL", "PipelineL" };
        char group[16];

        for (unsigned level = 1; ref->table && level <= MAX_LEVEL; level++)
                for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
                        snprintf(group, sizeof(group), "%s%u", prefixes[i], level);
                        if (strcasestr(ref->table->groups ?: "", group))
                                return level;
                }
        return 0;
}

/* The children of a metric are the group of its name. */
static const char *ref_parent(struct metric_scope *scope, const struct metric_ref *ref,
                              name_text name)
{
        struct metric_ref parent;

        for (const char *groups = ref->table->groups; name_list_next(&groups, name);) {
                char *suffix = strrchr(name, '_');

                if (!string_equal(suffix, GROUP_SUFFIX))
                        continue;
                *suffix = '\0';
                if (scope_find_in_tables(scope, &parent, name, ref->pmu) && ref_level(&parent) > 0)
                        return metric_ref_name(&parent, name);
        }
        return NULL;
}

/* Those that exist here. Intel's descriptions ask for precise samples by a suffix. */
static void ref_write_sample_events(struct metric_scope *scope, const struct metric_ref *ref,
                                    struct buffer *out)
{
        CLEANUP(resolved_clear) struct resolved_formula found = { 0 };
        struct error ignored;
        name_text name;

        for (const char *names = ref->table->sample_with; name_list_next(&names, name);) {
                char *suffix = strrchr(name, '_');
                bool is_precise = string_equal(suffix, PRECISE_SUFFIX);

                if (is_precise)
                        *suffix = '\0';
                spelling_add_event(&found, &scope->resolver, name, is_precise ? "P" : "", ref->pmu,
                                   &ignored);
        }
        for (size_t i = 0; i < found.list.n_events; i++)
                if (found.list.events[i].encodings[0].fixed_counter != FIXED_SLOTS)
                        buffer_add_format(out, "%s;", found.list.events[i].name);
}

/* 0 if it works, and 1 if not, with the reason in `cause`. */
static int listing_try(const struct metric_listing *listing, struct resolved_formula *ret,
                       const struct metric_ref *ref, struct error *cause)
{
        int r = metric_resolve(ret, listing->scope, ref, "", true, cause);

        if (r < 0 && cause->kind != ERROR_UNSUPPORTED) {
                *listing->err = *cause;
                return r;
        }
        return r < 0;
}

static int listing_visit_metric(const struct metric_listing *listing,
                                const struct metric_ref *asked, unsigned level)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        CLEANUP(buffer_clear) struct buffer sample_with = { 0 };
        const struct metric_ref *ref = &resolved.ref;
        struct error cause = { 0 };
        name_text name, parent;

        int r = listing_try(listing, &resolved, asked, &cause);
        if (r < 0)
                return r;

        struct metric_entry entry = {
                .name = metric_ref_name(asked, name),
                .description = ref->own ? ref->own->description : ref->table->entry.description,
                .unit = metric_ref_unit(ref),
                .formula = resolved.source ?: "",
                .threshold = ref->own ? ref->own->threshold : ref->table->threshold,
                .level = level,
                .is_auto = asked->own && asked->own->is_auto,
                .reason = r > 0 ? cause.message : NULL,
                .restricted =
                        r == 0 && resolved_is_restricted(&resolved, 0, resolved.list.n_events),
        };
        if (ref->table) {
                ref_write_sample_events(listing->scope, ref, &sample_with);
                entry.sample_with = sample_with.data;
                entry.groups = ref->table->groups;
                entry.parent = level > 1 ? ref_parent(listing->scope, ref, parent) : NULL;
        }
        listing->visit(&entry, listing->context);
        return 0;
}

static bool listing_wants(const struct metric_listing *listing, const char *name,
                          const char *description)
{
        return catalog_name_matches(listing->query, name) ||
               catalog_text_matches(listing->query, description);
}

static int listing_begin(const struct metric_listing *listing)
{
        listing->scope->resolver.skips_hints = true;
        return resolver_load_tables(&listing->scope->resolver, listing->err);
}

/* Without a PMU, those of two types of core have one name. */
static bool listing_refer(const struct metric_listing *listing, struct metric_ref *ret,
                          size_t index)
{
        const struct table_metric *metric = &listing->scope->resolver.tables->metrics[index];
        struct metric_ref first;

        return scope_refer(listing->scope, ret, metric) &&
               scope_find_in_tables(listing->scope, &first, metric->entry.name, ret->pmu) &&
               first.table == metric;
}

int listing_walk_metrics(const struct metric_listing *listing)
{
        const struct definitions *definitions = listing->scope->definitions;
        struct metric_ref ref;

        int r = listing_begin(listing);
        for (size_t i = 0; r == 0 && i < definitions->n_items; i++) {
                const struct definition *own = &definitions->items[i];

                if (!own->is_bundle && listing_wants(listing, own->name, own->description))
                        r = listing_visit_metric(listing, &(struct metric_ref){ own }, 0);
        }

        for (size_t i = 0; r == 0 && i < listing->scope->resolver.tables->n_metrics; i++) {
                const struct table_metric *metric = &listing->scope->resolver.tables->metrics[i];

                if ((!listing_wants(listing, metric->entry.name, metric->entry.description) &&
                     !catalog_text_matches(listing->query, metric->groups)) ||
                    !listing_refer(listing, &ref, i))
                        continue;
                ref.is_qualified |= definitions_find(definitions, metric->entry.name, NULL) != NULL;
                if (ref.pmu || !ref.is_qualified)
                        r = listing_visit_metric(listing, &ref, ref_level(&ref));
        }
        return r;
}

static int listing_visit_bundle(const struct metric_listing *listing, const char *name,
                                const char *description)
{
        CLEANUP(metric_refs_clear) struct metric_refs members = { 0 };
        struct metric_entry entry = { name, description, .members = &members };
        struct error first = { 0 };
        bool works = false;

        /* A group may have no member here, or the name of a metric. */
        if (!listing_wants(listing, name, description) ||
            scope_find(listing->scope, &members, name, &first) < 0 || !members.is_bundle)
                return 0;

        for (size_t i = 0; i < members.n_items && (!works || entry.restricted); i++) {
                CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
                struct error cause = { 0 };

                int r = listing_try(listing, &resolved, &members.items[i],
                                    i == 0 ? &first : &cause);
                if (r < 0)
                        return r;
                works |= r == 0;
                if (r == 0)
                        entry.restricted =
                                resolved_is_restricted(&resolved, 0, resolved.list.n_events);
        }
        entry.reason = works ? NULL : first.message;
        listing->visit(&entry, listing->context);
        return 0;
}

/* One that an own definition hides goes by its PMU. */
static int listing_visit_group(const struct metric_listing *listing, const char *group)
{
        const struct resolver *resolver = &listing->scope->resolver;
        const char *description = NULL;
        name_text name;

        for (size_t i = 0; i < resolver->tables->n_groups; i++)
                if (strcasecmp(resolver->tables->groups[i].name, group) == 0)
                        description = resolver->tables->groups[i].description;
        if (!definitions_find(listing->scope->definitions, group, NULL))
                return listing_visit_bundle(listing, group, description);
        if (resolver->machine->n_core_pmus == 0)
                return 0;

        snprintf(name, sizeof(name), "%s/%s/", resolver->machine->pmus[0].name, group);
        return listing_visit_bundle(listing, name, description);
}

int listing_walk_bundles(const struct metric_listing *listing)
{
        const struct definitions *definitions = listing->scope->definitions;
        CLEANUP(buffer_clear) struct buffer seen = { 0 };
        name_text group;

        int r = listing_begin(listing);
        for (size_t i = 0; r == 0 && i < definitions->n_items; i++)
                if (definitions->items[i].is_bundle)
                        r = listing_visit_bundle(listing, definitions->items[i].name,
                                                 definitions->items[i].description);

        for (size_t i = 0; r == 0 && i < listing->scope->resolver.tables->n_metrics; i++)
                for (const char *groups = listing->scope->resolver.tables->metrics[i].groups;
                     r == 0 && name_list_next(&groups, group);)
                        if (!name_list_has(seen.data, group)) {
                                buffer_add_format(&seen, "%s;", group);
                                r = listing_visit_group(listing, group);
                        }
        return r == 0 && seen.failed ? error_no_memory(listing->err) : r;
}

/* Without a tree in the tables: the kernel's own top-down events, or else the stalled cycles. */
static int listing_walk_first_level(const struct metric_listing *listing)
{
        static const char *const bundles[] = { "topdown", "Cycle_Accounting" };
        CLEANUP(metric_refs_clear) struct metric_refs refs = { 0 };
        struct error ignored;
        int r = 0;

        for (size_t i = ARRAY_SIZE(bundles); refs.n_items == 0 && i-- > 0;)
                scope_find(listing->scope, &refs, bundles[i], &ignored);
        for (size_t i = 0; r == 0 && i < refs.n_items; i++)
                r = listing_visit_metric(listing, &refs.items[i], 1);
        return r;
}

int listing_walk_topdown(const struct metric_listing *listing, unsigned max_level)
{
        size_t n_found = 0;
        struct metric_ref ref;

        int r = listing_begin(listing);
        for (unsigned level = 1; level <= MIN(max_level, MAX_LEVEL); level++)
                for (size_t i = 0; r == 0 && i < listing->scope->resolver.tables->n_metrics; i++)
                        if (listing_refer(listing, &ref, i) && ref_level(&ref) == level) {
                                r = listing_visit_metric(listing, &ref, level);
                                n_found++;
                        }
        return r < 0 || n_found > 0 ? r : listing_walk_first_level(listing);
}
