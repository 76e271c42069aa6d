#include "daemon/rpc/methods/table.h"

#include "proto/text.h"

const struct method *const method_tables[] = {
        session_methods, history_methods, sample_methods, place_methods, explain_methods,
        thread_methods,  trigger_methods, pmu_methods,    NULL,
};

const struct field result_params[] = { SESSION_PARAMS, PER_PARAM, { 0 } };

static int refuse_method(const char *name, struct error *err)
{
        struct near_miss miss = { .word = name };
        const char *qualified = NULL;

        for (const struct method *const *table = method_tables; *table; table++) {
                for (const struct method *method = *table; method->name; method++) {
                        near_miss_consider(&miss, method->name);
                        if (string_equal(strchr(method->name, '.') + 1, name))
                                qualified = method->name;
                }
        }

        if (qualified || miss.best[0])
                error_hint(err, "Did you mean '%s'?", qualified ?: miss.best);
        else
                error_hint(err, "The method rpc.discover lists them all.");
        return error_set(err, ERROR_UNKNOWN_METHOD, "unknown method '%.100s'", name);
}

int method_find(const struct method **ret, const char *name, struct error *err)
{
        for (const struct method *const *table = method_tables; *table; table++) {
                for (const struct method *method = *table; method->name; method++) {
                        if (string_equal(method->name, name)) {
                                *ret = method;
                                return 0;
                        }
                }
        }
        return refuse_method(name, err);
}

struct session_ref params_session(json_object *params)
{
        const char *text = field_text(params, "session");
        struct session_ref ref = {
                .id = field_number(params, "session", 0),
                .run = (uint32_t)field_number(params, "run", 0),
        };

        /* A name is never a number, so an id may come in quotes. */
        if (text && !string_equal(text, "last") && (number_parse(text, &ref.id) < 0 || ref.id == 0))
                ref.name = text;
        return ref;
}

size_t params_limit(json_object *params, size_t fallback, size_t max)
{
        uint64_t limit = field_number(params, "limit", fallback);

        return MIN(limit, max);
}

void next_write(struct json_writer *json, uint64_t cursor)
{
        char text[sizeof("18446744073709551615")];

        snprintf(text, sizeof(text), "%" PRIu64, cursor);
        json_put_string(json, "next", cursor > 0 ? text : NULL);
}
