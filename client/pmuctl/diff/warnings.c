#include "client/pmuctl/diff/load.h"

PRINTF_LIKE(3, 4)
static void warn(struct comparison *comparison, const char *about, const char *format, ...)
{
        struct diff_warning *warning = object_new();
        CLEANUP(free) char *message = string_format_rest(format);

        field_set_text(warning, about, about);
        field_set_text(warning, message, message);
        field_append(comparison, warnings, warning);
}

static const char *describe_value(struct json_object *value)
{
        if (json_object_is_type(value, json_type_string))
                return json_object_get_string(value);
        return value ? object_text(value) : "none";
}

static void warn_if_different(struct comparison *comparison, const char *about, const char *what,
                              void *a, void *b)
{
        if (!json_object_equal(a, b))
                warn(comparison, about, "A and %s differ in %s: %s against %s",
                     side_letter(comparison, SIDE_B), what, describe_value(a), describe_value(b));
}

/* Two runs of a command never have the same pid, and that is no difference. */
static struct rpc_target *target_without_ids(const struct diff_side *side)
{
        struct rpc_target *target = object_copy(field(field(side, config), target));

        if (field(target, pid))
                field_set(target, pid, (void *)json_new_text("any"));
        if (field(target, tid))
                field_set(target, tid, (void *)json_new_text("any"));
        return target;
}

static void compare_setups(struct comparison *comparison)
{
        const struct diff_side *a = field(comparison, a), *b = field(comparison, b);
        CLEANUP_JSON struct rpc_target *a_target = target_without_ids(a);
        CLEANUP_JSON struct rpc_target *b_target = target_without_ids(b);

#define COMPARE(about, part, key)                                                                  \
        warn_if_different(comparison, about, #key, field(field(a, part), key),                     \
                          field(field(b, part), key))
        COMPARE("machine", provenance, host);
        COMPARE("machine", provenance, kernel);
        warn_if_different(comparison, "machine", "processor (cpu_model)",
                          field(field(a, provenance), cpu_model),
                          field(field(b, provenance), cpu_model));
        COMPARE("config", config, events);
        COMPARE("config", config, metrics);
        COMPARE("config", config, claim);
        COMPARE("config", config, fit);
        COMPARE("config", config, duration_ms);
        warn_if_different(comparison, "config", "target", a_target, b_target);
}

static bool sides_overlap(const struct diff_side *a, const struct diff_side *b)
{
        if (field_number(a, session) != field_number(b, session) ||
            !field_is(field(a, provenance), created_at,
                      field_text(field(b, provenance), created_at)))
                return false;
        if (field(a, to_ns) && field(b, to_ns) &&
            MAX(field_number(a, from_ns), field_number(b, from_ns)) >=
                    MIN(field_number(a, to_ns), field_number(b, to_ns)))
                return false;
        return json_object_equal(json_raw(field(a, runs)), json_raw(field(b, runs))) ||
               field_length(a, runs) + field_length(b, runs) > 2;
}

static void check_runs(struct comparison *comparison)
{
        if (sides_overlap(field(comparison, a), field(comparison, b)))
                warn(comparison, "runs", "A and B have %s in common",
                     field(field(comparison, a), to_ns) ? "time" : "runs");

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                const struct diff_side *description = side_of(comparison, side);
                uint64_t n = field_number(description, unfinished);

                if (n > 0)
                        warn(comparison, "runs", "%s has %" PRIu64 " unfinished run%s",
                             side_letter(comparison, side), n, plural(n));
                if (field_number(description, left_out) > 0)
                        warn(comparison, "runs", "only the newest %d runs of %s are compared",
                             MAX_COMPARED_RUNS, side_letter(comparison, side));
        }
}

static void check_quality(struct comparison *comparison)
{
        FIELD_FOREACH(event, comparison, events) {
                const char *a = field_text(field(event, a), quality);
                const char *b = field_text(field(event, b), quality);

                if (a && b && !string_equal(a, b))
                        warn(comparison, "quality", "%s is %s in A, but %s in %s",
                             field_text(event, name), format_word(a).text, format_word(b).text,
                             side_letter(comparison, SIDE_B));
        }
}

static void check_work(struct comparison *comparison)
{
        const struct diff_row *units = comparison_find(comparison, QUANTITY_METRIC, "units", NULL);
        const struct diff_row *time = comparison_find(comparison, QUANTITY_METRIC, "elapsed", NULL);
        bool has_range = field(field(comparison, a), to_ns) || field(field(comparison, b), to_ns);

        if (comparison_differs_in_units(comparison))
                warn(comparison, "units",
                     "A did %s units of work and %s did %s, so go by the "
                     "counts per unit",
                     format_real(field_real(field(units, a), mean), 0).text,
                     side_letter(comparison, SIDE_B),
                     format_real(field_real(field(units, b), mean), 0).text);
        if (has_range && fabs(field_real(time, relative_change)) > 0.01)
                warn(comparison, "range", "A's counts cover %s and B's %s",
                     format_duration((uint64_t)field_real(field(time, a), mean)).text,
                     format_duration((uint64_t)field_real(field(time, b), mean)).text);
}

void warnings_add(struct comparison *comparison)
{
        field_set(comparison, warnings, array_new());
        compare_setups(comparison);
        check_runs(comparison);
        check_quality(comparison);
        check_work(comparison);
}
