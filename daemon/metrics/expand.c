#include "daemon/metrics/expand.h"

#include <stdio.h>

#include "daemon/machine/vendor/libpfm.h"
#include "daemon/metrics/placement.h"

#define METRIC_MODIFIERS "ukhGH"

struct expansion {
        struct plan *plan;
        const struct machine *machine;
        bool for_cpus;
        struct placement placement;
        /* A metric that cannot be had fails the plan. */
        bool is_strict;
        struct error *err;
};

/* A metric as it was asked for, such as "ipc:u". */
struct variant {
        const struct definition *definition;
        const char *modifiers;
        char name[LIMIT_NAME_BYTES + 1];
};

static struct variant variant_of(const struct definition *definition, const char *modifiers)
{
        struct variant variant = { definition, modifiers };

        snprintf(variant.name, sizeof(variant.name), "%s%s%s", definition->name,
                 *modifiers ? ":" : "", modifiers);
        return variant;
}

/* The first formula whose events the session has already. */
static bool resolved_find_present(struct resolved_formula *ret, size_t *ret_indexes,
                                  const struct variant *variant, const struct placement *placement)
{
        const struct definition *definition = variant->definition;
        struct error ignored = { 0 };

        for (size_t i = 0; i < definition->n_parts; i++) {
                if (formula_resolve(ret, placement->machine, definition->parts[i],
                                    variant->modifiers, &ignored) == 0 &&
                    placement_find(placement, ret, ret_indexes))
                        return true;
                resolved_clear(ret);
        }
        return false;
}

/* The first formula that works. Failing that, the error is of the first that came closest. */
static int resolved_find_working(struct resolved_formula *ret, const struct variant *variant,
                                 const struct machine *machine, bool for_cpus, struct error *err)
{
        const struct definition *definition = variant->definition;
        bool has_resolved = false;

        for (size_t i = 0; i < definition->n_parts; i++) {
                struct error cause = { 0 };

                resolved_clear(ret);
                bool resolves = formula_resolve(ret, machine, definition->parts[i],
                                                variant->modifiers, &cause) == 0;
                if (resolves && resolved_check(ret, machine, for_cpus, &cause) == 0)
                        return 0;

                if (i == 0 || (resolves && !has_resolved) || cause.kind != ERROR_UNSUPPORTED)
                        *err = cause;
                if (cause.kind != ERROR_UNSUPPORTED)
                        return error_kind_errno(cause.kind);
                has_resolved |= resolves;
        }
        return error_kind_errno(ERROR_UNSUPPORTED);
}

static int expansion_choose(const struct expansion *expansion, struct resolved_formula *ret,
                            const struct variant *variant, struct error *err)
{
        size_t indexes[FORMULA_MAX_EVENTS];
        struct error ignored = { 0 };

        if (variant->definition->tasks_only && expansion->for_cpus)
                return error_set(err, ERROR_UNSUPPORTED,
                                 "it is for a process, a thread or a cgroup, not for CPUs");
        if (resolved_find_present(ret, indexes, variant, &expansion->placement) &&
            resolved_check(ret, expansion->machine, expansion->for_cpus, &ignored) == 0)
                return 0;
        return resolved_find_working(ret, variant, expansion->machine, expansion->for_cpus, err);
}

static bool plan_has_metric(const struct plan *plan, const char *name)
{
        for (size_t i = 0; i < plan->n_metrics; i++)
                if (string_equal(plan->metrics[i].name, name))
                        return true;
        return false;
}

static int expansion_append(struct expansion *expansion, struct variant *variant, char *formula,
                            char *reason)
{
        struct metric metric = { variant->name, variant->definition->unit, formula, reason };
        struct plan *plan = expansion->plan;

        if ((!formula && !reason) || metrics_add(&plan->metrics, &plan->n_metrics, &metric) < 0)
                return error_no_memory(expansion->err);
        return 0;
}

static int expansion_add(struct expansion *expansion, struct variant variant)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        size_t indexes[FORMULA_MAX_EVENTS];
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
                return expansion_append(expansion, &variant, NULL, cause.message);
        if (r < 0) {
                *expansion->err = cause;
                return error_set(expansion->err, cause.kind, "cannot have metric '%s': %s",
                                 variant.name, cause.message);
        }

        r = placement_add(&expansion->placement, &resolved, indexes, expansion->err);
        if (r < 0)
                return r;

        CLEANUP(free) char *formula = resolved_bind(&resolved, indexes);
        return expansion_append(expansion, &variant, formula, NULL);
}

static int expansion_add_named(struct expansion *expansion, const struct definitions *definitions,
                               const char *text)
{
        const char *colon = strchrnul(text, ':');
        const char *modifiers = *colon ? colon + 1 : "";
        struct error *err = expansion->err;
        char name[LIMIT_NAME_BYTES + 1];
        int r = 0;

        snprintf(name, sizeof(name), "%.*s", (int)(colon - text), text);
        const struct definition *definition = definitions_find(definitions, name, err);
        if (!definition)
                return error_set(err, ERROR_INVALID_PARAMS, "unknown metric '%s'", name);
        if (*colon && (!*modifiers || modifiers[strspn(modifiers, METRIC_MODIFIERS)])) {
                error_hint(err, "A metric takes u, k, h, G and H, as in 'ipc:u'.");
                return error_set(err, ERROR_INVALID_PARAMS, "bad modifiers in metric '%s'", text);
        }

        if (!definition->is_bundle)
                return expansion_add(expansion, variant_of(definition, modifiers));
        for (size_t i = 0; r == 0 && i < definition->n_parts; i++)
                r = expansion_add(
                        expansion,
                        variant_of(definitions_find(definitions, definition->parts[i], NULL),
                                   modifiers));
        return r;
}

/* Adds no event and changes no group: the events count just as they would without it. */
static int expansion_add_if_at_hand(struct expansion *expansion, struct variant variant)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        size_t indexes[FORMULA_MAX_EVENTS];

        if (expansion->plan->n_metrics >= LIMIT_METRICS ||
            plan_has_metric(expansion->plan, variant.name) ||
            !resolved_find_present(&resolved, indexes, &variant, &expansion->placement))
                return 0;

        CLEANUP(free) char *formula = resolved_bind(&resolved, indexes);
        return expansion_append(expansion, &variant, formula, NULL);
}

static int expansion_add_obvious(struct expansion *expansion, const struct definitions *definitions)
{
        static const char *const modes[] = { "", "u", "k" };
        int r = 0;

        for (size_t i = 0; i < definitions->n_items; i++) {
                const struct definition *definition = &definitions->items[i];

                if (!definition->is_auto || (definition->tasks_only && expansion->for_cpus))
                        continue;
                for (size_t k = 0; r == 0 && k < ARRAY_SIZE(modes); k++)
                        r = expansion_add_if_at_hand(expansion, variant_of(definition, modes[k]));
        }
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

        CLEANUP(definitions_unref) struct definitions *definitions = metric_library_get(library);
        struct expansion expansion = {
                .plan = plan,
                .machine = machine,
                .for_cpus = config->target.kind == TARGET_CPUS,
                .placement = { machine, &plan->list },
                .is_strict = config->fit == FIT_EXACT,
                .err = err,
        };
        size_t n_asked = plan->list.n_events;
        int r = 0;

        for (size_t i = 0; i < n_asked; i++)
                expansion.placement.is_sampled[i] =
                        event_request_is_sampled(&plan->events[i].request);

        libpfm_hold(machine->libpfm);
        for (size_t i = 0; r == 0 && i < config->n_metrics; i++)
                r = expansion_add_named(&expansion, definitions, config->metrics[i]);
        if (r == 0 && config->auto_metrics)
                r = expansion_add_obvious(&expansion, definitions);
        libpfm_release(machine->libpfm);

        if (r == 0 && plan_adopt_events(plan, n_asked) < 0)
                r = error_no_memory(err);
        if (r < 0)
                event_list_truncate(&plan->list, n_asked);
        return r;
}

static int formulas_try(struct metric_trial *ret, const struct definition *definition,
                        const struct machine *machine, struct error *err)
{
        struct variant variant = variant_of(definition, "");
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        struct error cause = { 0 };

        *ret = (struct metric_trial){ .formula = definition->parts[0] };
        int r = resolved_find_working(&resolved, &variant, machine, true, &cause);
        if (r < 0 && cause.kind != ERROR_UNSUPPORTED) {
                *err = cause;
                return r;
        }
        if (r < 0) {
                memcpy(ret->reason, cause.message, sizeof(ret->reason));
                return 0;
        }

        ret->formula = resolved.formula;
        for (size_t i = 0; i < resolved.list.n_events; i++)
                ret->restricted |= resolved.list.events[i].restricted != NULL;
        return 0;
}

int metric_try(struct metric_trial *ret, const struct definitions *definitions,
               const struct definition *definition, const struct machine *machine,
               struct error *err)
{
        if (!definition->is_bundle)
                return formulas_try(ret, definition, machine, err);

        /* A bundle is as good as its best metric. */
        for (size_t i = 0; i < definition->n_parts; i++) {
                struct metric_trial part;

                int r = formulas_try(&part,
                                     definitions_find(definitions, definition->parts[i], NULL),
                                     machine, err);
                if (r < 0)
                        return r;
                if (i == 0 || !part.reason[0])
                        *ret = part;
                if (!part.reason[0] && !part.restricted)
                        break;
        }
        ret->formula = NULL;
        return 0;
}
