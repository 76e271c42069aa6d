#include "daemon/metrics/expand.h"

#include "daemon/metrics/resolved.h"

#define METRIC_MODIFIERS "ukhGH"

struct expansion {
        struct plan *plan;
        struct metric_scope *scope;
        struct placement placement;
        /* A metric that cannot be had fails the plan. */
        bool is_strict;
        struct error *err;
};

/* A metric as it was asked for, such as "ipc:u". */
struct variant {
        struct metric_ref ref;
        const char *modifiers;
        char name[LIMIT_NAME_BYTES + 1];
};

static struct variant variant_of(struct metric_ref ref, const char *modifiers)
{
        struct variant variant = { ref, modifiers };
        char name[LIMIT_NAME_BYTES + 1];

        snprintf(variant.name, sizeof(variant.name), "%s%s%s", metric_ref_name(&ref, name),
                 *modifiers ? ":" : "", modifiers);
        return variant;
}

/* The first of an own metric's formulas whose events the session has already. */
static bool expansion_find_present(const struct expansion *expansion, struct resolved_formula *ret,
                                   size_t *ret_indexes, const struct variant *variant)
{
        struct error ignored = { 0 };

        for (size_t i = 0; variant->ref.own && i < variant->ref.own->n_parts; i++)
                if (formula_resolve(ret, expansion->scope, &variant->ref, i, variant->modifiers,
                                    &ignored) == 0 &&
                    !ret->lack[0] && placement_find(&expansion->placement, ret, ret_indexes))
                        return true;
        return false;
}

static bool expansion_excludes(const struct expansion *expansion, const struct definition *own)
{
        return own && own->tasks_only && scope_is_for_cpus(expansion->scope);
}

static int expansion_choose(const struct expansion *expansion, struct resolved_formula *ret,
                            const struct variant *variant, struct error *err)
{
        size_t indexes[LIMIT_EVENTS];
        struct error ignored = { 0 };

        if (expansion_excludes(expansion, variant->ref.own))
                return error_set(err, ERROR_UNSUPPORTED,
                                 "it is for a process, a thread or a cgroup, not for CPUs");
        if (expansion_find_present(expansion, ret, indexes, variant) &&
            resolved_check(ret, expansion->scope, &ignored) == 0)
                return 0;
        return metric_resolve(ret, expansion->scope, &variant->ref, variant->modifiers, true, err);
}

static bool plan_has_metric(const struct plan *plan, const char *name)
{
        for (size_t i = 0; i < plan->n_metrics; i++)
                if (string_equal(plan->metrics[i].name, name))
                        return true;
        return false;
}

static int expansion_append(struct expansion *expansion, struct variant *variant,
                            const struct metric_ref *chosen, char *formula, char *reason)
{
        struct metric metric = { variant->name, (char *)metric_ref_unit(chosen), formula, reason };
        struct plan *plan = expansion->plan;

        if ((!formula && !reason) || metrics_add(&plan->metrics, &plan->n_metrics, &metric) < 0)
                return error_no_memory(expansion->err);
        return 0;
}

static int expansion_add(struct expansion *expansion, struct variant variant)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        size_t indexes[LIMIT_EVENTS];
        struct error cause = { 0 };

        if (plan_has_metric(expansion->plan, variant.name))
                return 0;
        if (expansion->plan->n_metrics >= LIMIT_METRICS) {
                error_hint(expansion->err, "Split them over several sessions.");
                return error_set(expansion->err, ERROR_LIMIT, "more than %d metrics",
                                 LIMIT_METRICS);
        }

        int r = expansion_choose(expansion, &resolved, &variant, &cause);
        if (r < 0 && cause.kind == ERROR_UNSUPPORTED && !expansion->is_strict)
                return expansion_append(expansion, &variant, &variant.ref, NULL, cause.message);
        if (r < 0) {
                *expansion->err = cause;
                return error_set(expansion->err, cause.kind, "cannot have metric '%s': %s",
                                 variant.name, cause.message);
        }

        r = placement_add(&expansion->placement, &resolved, indexes, expansion->err);
        if (r < 0)
                return r;

        CLEANUP(free) char *formula = resolved_bind(&resolved, indexes);
        return expansion_append(expansion, &variant, &resolved.ref, formula, NULL);
}

int metric_request_find(struct metric_refs *ret, const char **ret_modifiers,
                        struct metric_scope *scope, const char *text, struct error *err)
{
        const char *colon = strchrnul(text, ':');
        const char *modifiers = *colon ? colon + 1 : "";
        char name[LIMIT_NAME_BYTES + 1];

        snprintf(name, sizeof(name), "%.*s", (int)(colon - text), text);
        int r = scope_find(scope, ret, name, err);
        if (r < 0)
                return r;
        if (*colon && (!*modifiers || modifiers[strspn(modifiers, METRIC_MODIFIERS)])) {
                error_hint(err, "A metric takes u, k, h, G and H, as in 'ipc:u'.");
                return error_set(err, ERROR_INVALID_PARAMS, "bad modifiers in metric '%s'", text);
        }
        *ret_modifiers = modifiers;
        return 0;
}

static int expansion_add_named(struct expansion *expansion, const char *text)
{
        CLEANUP(metric_refs_clear) struct metric_refs refs = { 0 };
        const char *modifiers = "";

        int r = metric_request_find(&refs, &modifiers, expansion->scope, text, expansion->err);
        for (size_t i = 0; r == 0 && i < refs.n_items; i++)
                r = expansion_add(expansion, variant_of(refs.items[i], modifiers));
        return r;
}

/* Adds no event and changes no group: the events count just as they would without it. */
static int expansion_add_if_at_hand(struct expansion *expansion, struct variant variant)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        size_t indexes[LIMIT_EVENTS];

        if (expansion->plan->n_metrics >= LIMIT_METRICS ||
            plan_has_metric(expansion->plan, variant.name) ||
            !expansion_find_present(expansion, &resolved, indexes, &variant))
                return 0;

        CLEANUP(free) char *formula = resolved_bind(&resolved, indexes);
        return expansion_append(expansion, &variant, &variant.ref, formula, NULL);
}

static int expansion_add_obvious(struct expansion *expansion)
{
        static const char *const modes[] = { "", "u", "k" };
        const struct definitions *definitions = expansion->scope->definitions;
        int r = 0;

        for (size_t i = 0; i < definitions->n_items; i++) {
                struct metric_ref ref = { &definitions->items[i] };

                if (!ref.own->is_auto || expansion_excludes(expansion, ref.own))
                        continue;
                for (size_t k = 0; r == 0 && k < ARRAY_SIZE(modes); k++)
                        r = expansion_add_if_at_hand(expansion, variant_of(ref, modes[k]));
        }
        return r;
}

/* A failure leaves the plan as it was. */
static int expansion_run(struct expansion *expansion, const struct config *config)
{
        struct plan *plan = expansion->plan;
        struct event_list asked = plan->list;
        unsigned groups[LIMIT_EVENTS];
        int r = 0;

        for (size_t i = 0; i < asked.n_events; i++)
                groups[i] = plan->list.events[i].group;

        for (size_t i = 0; r == 0 && i < config->n_metrics; i++)
                r = expansion_add_named(expansion, config->metrics[i]);
        if (r == 0 && config->auto_metrics)
                r = expansion_add_obvious(expansion);
        if (r == 0)
                return 0;

        event_list_truncate(&plan->list, asked.n_events);
        plan->list.n_groups = asked.n_groups;
        for (size_t i = 0; i < asked.n_events; i++)
                plan->list.events[i].group = groups[i];
        metrics_free(steal(plan->metrics), plan->n_metrics);
        plan->n_metrics = 0;
        return r;
}

/* The events from n_asked on are only counted. */
static int plan_adopt_events(struct plan *plan, size_t n_asked)
{
        if (plan->list.n_events == n_asked)
                return 0;

        struct plan_event *events =
                reallocarray(plan->events, plan->list.n_events, sizeof(*events));
        if (!events)
                return -ENOMEM;

        plan->events = events;
        for (size_t i = n_asked; i < plan->list.n_events; i++)
                events[i] = (struct plan_event){ .request.follow = true };
        return 0;
}

int metrics_expand(struct plan *plan, struct metric_library *library, const struct machine *machine,
                   const struct config *config, struct error *err)
{
        if (!library)
                return 0;

        CLEANUP(metric_scope_clear)
        struct metric_scope scope = metric_scope_for(library, machine, &config->target);
        struct expansion expansion = {
                .plan = plan,
                .scope = &scope,
                .placement = { machine, &plan->list },
                .is_strict = config->fit == FIT_EXACT,
                .err = err,
        };
        size_t n_asked = plan->list.n_events;

        for (size_t i = 0; i < n_asked; i++)
                expansion.placement.is_sampled[i] =
                        event_request_is_sampled(&plan->events[i].request);

        int r = expansion_run(&expansion, config);
        /* With a group for each metric, a deep top-down tree has too many events. */
        if (r < 0 && err->kind == ERROR_LIMIT) {
                *err = (struct error){ 0 };
                expansion.placement.saves_events = true;
                r = expansion_run(&expansion, config);
        }
        if (r == 0 && plan_adopt_events(plan, n_asked) < 0) {
                event_list_truncate(&plan->list, n_asked);
                return error_no_memory(err);
        }
        return r;
}
