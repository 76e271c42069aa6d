#include "daemon/metrics/definitions.h"

#include <json-c/json.h>
#include <strings.h>

#include "proto/formula.h"
#include "proto/json_document.h"
#include "proto/limits.h"
#include "proto/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
        MAX_NAME_BYTES = 64,
        MAX_TEXT_BYTES = 1024,
};

DEFINE_CLEANUP(json_object, json_object_put)

/* A table ends in a member without a key. */
struct member {
        const char *key;
        enum json_type type;
};

static const struct member file_members[] = {
        { "metrics", json_type_array },
        { "bundles", json_type_array },
        { 0 },
};

static const struct member metric_members[] = {
        { "name", json_type_string },        { "description", json_type_string },
        { "unit", json_type_string },        { "formulas", json_type_array },
        { "threshold", json_type_string },   { "auto", json_type_boolean },
        { "tasks_only", json_type_boolean }, { 0 },
};

static const struct member bundle_members[] = {
        { "name", json_type_string },
        { "description", json_type_string },
        { "metrics", json_type_array },
        { 0 },
};

static void definition_clear(struct definition *definition)
{
        for (size_t i = 0; i < definition->n_parts; i++)
                free(definition->parts[i]);
        free(definition->parts);
        free(definition->name);
        free(definition->description);
        free(definition->unit);
        free(definition->threshold);
        free(definition->origin);
        *definition = (struct definition){ 0 };
}

struct definitions *definitions_new(void)
{
        struct definitions *definitions = calloc(1, sizeof(*definitions));

        if (definitions)
                atomic_init(&definitions->n_references, 1);
        return definitions;
}

void definitions_unref(struct definitions *definitions)
{
        if (!definitions || atomic_fetch_sub(&definitions->n_references, 1) > 1)
                return;

        for (size_t i = 0; i < definitions->n_items; i++)
                definition_clear(&definitions->items[i]);
        free(definitions->items);
        free(definitions);
}

const struct definition *definitions_find(const struct definitions *definitions, const char *name,
                                          struct error *err)
{
        struct near_miss miss = { .word = name };

        for (size_t i = 0; i < definitions->n_items; i++)
                if (strcasecmp(definitions->items[i].name, name) == 0)
                        return &definitions->items[i];
        if (!err)
                return NULL;

        for (size_t i = 0; i < definitions->n_items; i++)
                near_miss_consider(&miss, definitions->items[i].name);
        near_miss_hint(&miss, "'pmuctl list' shows the metrics and bundles.", err);
        return NULL;
}

static int member_check(const struct member *members, const char *key, json_object *value,
                        struct error *err)
{
        struct near_miss miss = { .word = key };

        for (; members->key && !string_equal(members->key, key); members++)
                near_miss_consider(&miss, members->key);
        if (!members->key) {
                near_miss_hint(&miss, NULL, err);
                return error_set(err, ERROR_INVALID_PARAMS, "unknown key '%s'", key);
        }

        if (value && !json_object_is_type(value, members->type))
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' must be a JSON %s", key,
                                 json_type_to_name(members->type));
        if (json_object_get_string_len(value) > MAX_TEXT_BYTES)
                return error_set(err, ERROR_LIMIT, "'%s' is longer than %d bytes", key,
                                 MAX_TEXT_BYTES);
        return 0;
}

static int members_check(const struct member *members, json_object *object, struct error *err)
{
        if (!json_object_is_type(object, json_type_object))
                return error_set(err, ERROR_INVALID_PARAMS, "it must be a JSON object");

        json_object_object_foreach(object, key, value) {
                int r = member_check(members, key, value, err);
                if (r < 0)
                        return r;
        }
        return 0;
}

static const char *member_text(json_object *object, const char *key)
{
        return json_object_get_string(json_object_object_get(object, key));
}

static size_t array_length(json_object *array)
{
        return array ? json_object_array_length(array) : 0;
}

static int formula_check(const char *text, struct error *err)
{
        CLEANUP(formula_clear) struct formula formula = { 0 };

        int r = formula_parse(&formula, text, err);
        if (r < 0)
                return r;
        for (size_t i = 0; i < formula.n_nodes; i++)
                if (formula.nodes[i].op == OP_EVENT || formula.nodes[i].op == OP_NAME)
                        return 0;
        return error_set(err, ERROR_INVALID_PARAMS, "formula '%s' has no event", text);
}

static int definition_read_parts(struct definition *definition, json_object *object,
                                 struct error *err)
{
        const char *key = definition->is_bundle ? "metrics" : "formulas";
        json_object *array = json_object_object_get(object, key);

        if (array_length(array) == 0 || array_length(array) > LIMIT_METRICS)
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' must hold 1 to %d strings", key,
                                 LIMIT_METRICS);

        for (size_t i = 0; i < array_length(array); i++) {
                json_object *item = json_object_array_get_idx(array, i);
                if (!json_object_is_type(item, json_type_string))
                        return error_set(err, ERROR_INVALID_PARAMS, "'%s' must hold strings", key);

                char **part = ARRAY_APPEND(definition->parts, definition->n_parts);
                if (!part || string_set(part, json_object_get_string(item)) < 0)
                        return error_no_memory(err);

                int r = definition->is_bundle ? 0 : formula_check(*part, err);
                if (r < 0)
                        return r;
        }
        return 0;
}

static bool name_is_valid(const char *name)
{
        return name && strspn(name, LETTERS) > 0 && strlen(name) <= MAX_NAME_BYTES &&
               !name[strspn(name, LETTERS "0123456789_-.")];
}

static int definition_read(struct definition *definition, json_object *object, const char *origin,
                           struct error *err)
{
        int r = members_check(definition->is_bundle ? bundle_members : metric_members, object, err);
        if (r < 0)
                return r;

        if (!name_is_valid(member_text(object, "name"))) {
                error_hint(err,
                           "A name is a letter, and then up to %d letters, digits, '_', '-' "
                           "and '.'.",
                           MAX_NAME_BYTES - 1);
                return error_set(err, ERROR_INVALID_PARAMS, "it has no valid 'name'");
        }

        definition->is_auto = json_object_get_boolean(json_object_object_get(object, "auto"));
        definition->tasks_only =
                json_object_get_boolean(json_object_object_get(object, "tasks_only"));
        if (string_set(&definition->name, member_text(object, "name")) < 0 ||
            string_set(&definition->description, member_text(object, "description")) < 0 ||
            string_set(&definition->unit, member_text(object, "unit")) < 0 ||
            string_set(&definition->origin, origin) < 0 ||
            string_set(&definition->threshold, member_text(object, "threshold")) < 0)
                return error_no_memory(err);

        r = definition->threshold ? formula_check(definition->threshold, err) : 0;
        return r < 0 ? r : definition_read_parts(definition, object, err);
}

/* Takes what the definition holds, if it succeeds. */
static int definitions_put(struct definitions *definitions, struct definition *definition,
                           struct error *err)
{
        const struct definition *earlier = definitions_find(definitions, definition->name, NULL);

        if (earlier && string_equal(earlier->origin, definition->origin))
                return error_set(err, ERROR_INVALID_PARAMS, "this name is defined twice");
        if (!earlier && definitions->n_items == MAX_DEFINITIONS)
                return error_set(err, ERROR_LIMIT, "there are more than %d metrics and bundles",
                                 MAX_DEFINITIONS);

        struct definition *slot = earlier ? definitions->items + (earlier - definitions->items)
                                          : ARRAY_APPEND(definitions->items, definitions->n_items);
        if (!slot)
                return error_no_memory(err);

        definition_clear(slot);
        *slot = *definition;
        *definition = (struct definition){ 0 };
        return 0;
}

static int definitions_read_array(struct definitions *definitions, json_object *file,
                                  bool are_bundles, const char *origin, struct error *err)
{
        json_object *array = json_object_object_get(file, are_bundles ? "bundles" : "metrics");
        const char *noun = are_bundles ? "bundle" : "metric";

        for (size_t i = 0; i < array_length(array); i++) {
                json_object *object = json_object_array_get_idx(array, i);
                struct definition definition = { .is_bundle = are_bundles };

                int r = definition_read(&definition, object, origin, err);
                if (r == 0)
                        r = definitions_put(definitions, &definition, err);
                definition_clear(&definition);
                if (r == 0)
                        continue;

                const char *name = member_text(object, "name");
                if (name)
                        return error_set(err, err->kind, "%s '%.100s': %s", noun, name,
                                         err->message);
                return error_set(err, err->kind, "%s %zu: %s", noun, i + 1, err->message);
        }
        return 0;
}

int definitions_read(struct definitions *definitions, const char *origin, const char *text,
                     size_t size, struct error *err)
{
        CLEANUP(json_object_put) json_object *file = NULL;

        int r = json_document_parse(&file, origin, text, size, err);
        if (r < 0)
                return r;

        r = members_check(file_members, file, err);
        if (r == 0)
                r = definitions_read_array(definitions, file, false, origin, err);
        if (r == 0)
                r = definitions_read_array(definitions, file, true, origin, err);
        return r < 0 ? error_set(err, err->kind, "%s: %s", origin, err->message) : 0;
}

int definitions_check(const struct definitions *definitions, struct error *err)
{
        for (size_t i = 0; i < definitions->n_items; i++) {
                const struct definition *bundle = &definitions->items[i];

                for (size_t k = 0; bundle->is_bundle && k < bundle->n_parts; k++) {
                        const char *name = bundle->parts[k];
                        const struct definition *part = definitions_find(definitions, name, err);

                        if (!part)
                                return error_set(err, ERROR_INVALID_PARAMS,
                                                 "%s: bundle '%s': unknown metric '%s'",
                                                 bundle->origin, bundle->name, name);
                        if (part->is_bundle)
                                return error_set(err, ERROR_INVALID_PARAMS,
                                                 "%s: '%s' is a bundle, so it cannot be part of "
                                                 "bundle '%s'",
                                                 part->origin, name, bundle->name);
                }
        }
        return 0;
}
