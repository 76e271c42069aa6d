#include "client/pmuctl/diff/warnings.h"

#include <inttypes.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/diff/load.h"
#include "client/pmuctl/text/format.h"

PRINTF_LIKE(3, 4)
static void warn(struct json_object *comparison, const char *about, const char *format, ...)
{
        struct json_object *warning = object_new();
        va_list arguments;

        va_start(arguments, format);
        CLEANUP(free) char *message = string_format_list(format, arguments);
        va_end(arguments);

        field_set_text(warning, "about", about);
        field_set_text(warning, "message", message);
        field_append(comparison, "warnings", warning);
}

static const char *value_text(struct json_object *value)
{
        if (json_object_is_type(value, json_type_string))
                return json_object_get_string(value);
        return value ? object_text(value) : "none";
}

static void warn_if_different(struct json_object *comparison, const char *about, const char *what,
                              struct json_object *a, struct json_object *b)
{
        if (!json_object_equal(a, b))
                warn(comparison, about, "A and B differ in %s: %s against %s", what, value_text(a),
                     value_text(b));
}

static struct json_object *part(const struct json_object *comparison, enum side side,
                                const char *section, const char *key)
{
        return field(field(field(comparison, side_keys[side]), section), key);
}

static void compare_fields(struct json_object *comparison, const char *about, const char *section,
                           const char *const *keys)
{
        for (; *keys; keys++)
                warn_if_different(comparison, about, *keys,
                                  part(comparison, SIDE_A, section, *keys),
                                  part(comparison, SIDE_B, section, *keys));
}

/* Two runs of a command never have the same pid, and that is no difference. */
static struct json_object *target_without_ids(const struct json_object *comparison, enum side side)
{
        struct json_object *target = part(comparison, side, "config", "target");
        struct json_object *copy = object_new();

        if (!json_object_is_type(target, json_type_object))
                return copy;

        json_object_object_foreach(target, key, value) {
                if (string_equal(key, "pid") || string_equal(key, "tid"))
                        field_set_text(copy, key, "any");
                else
                        field_set(copy, key, json_object_get(value));
        }
        return copy;
}

static void compare_setups(struct json_object *comparison)
{
        static const char *const machine[] = { "host", "kernel", "cpu_model", NULL };
        static const char *const config[] = { "events", "metrics",     "claim",
                                              "fit",    "duration_ms", NULL };
        CLEANUP_JSON struct json_object *a = target_without_ids(comparison, SIDE_A);
        CLEANUP_JSON struct json_object *b = target_without_ids(comparison, SIDE_B);

        compare_fields(comparison, "machine", "provenance", machine);
        compare_fields(comparison, "config", "config", config);
        warn_if_different(comparison, "config", "target", a, b);
}

static void check_runs(struct json_object *comparison)
{
        const struct json_object *a = field(comparison, "a"), *b = field(comparison, "b");

        if (field_number(a, "session") == field_number(b, "session") &&
            (json_object_equal(field(a, "runs"), field(b, "runs")) ||
             field_length(a, "runs") + field_length(b, "runs") > 2))
                warn(comparison, "runs", "A and B have runs in common");

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                const struct json_object *description = field(comparison, side_keys[side]);
                uint64_t n = field_number(description, "unfinished");

                if (n > 0)
                        warn(comparison, "runs", "%c has %" PRIu64 " unfinished run%s", 'A' + side,
                             n, plural(n));
                if (field_number(description, "left_out") > 0)
                        warn(comparison, "runs", "only the newest %d runs of %c are compared",
                             MAX_COMPARED_RUNS, 'A' + side);
        }
}

static void check_quality(struct json_object *comparison)
{
        FIELD_FOREACH(event, comparison, "events") {
                const char *a = field_text(field(event, "a"), "quality");
                const char *b = field_text(field(event, "b"), "quality");

                if (a && b && !string_equal(a, b))
                        warn(comparison, "quality", "%s is %s in A, but %s in B",
                             field_text(event, "name"), format_word(a).text, format_word(b).text);
        }
}

void warnings_add(struct json_object *comparison)
{
        field_array(comparison, "warnings");
        compare_setups(comparison);
        check_runs(comparison);
        check_quality(comparison);
}
