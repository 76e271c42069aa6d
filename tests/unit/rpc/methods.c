/* The tables that check requests must say what the published schema says. */
#include "tests/unit/unit.h"

#include "daemon/config/json.h"
#include "daemon/rpc/methods/table.h"

static json_object *load_schema(void)
{
        json_object *document = json_object_from_file(SOURCE_ROOT "/schemas/openrpc.json");

        assert_non_null(document);
        return document;
}

static json_object *resolve(json_object *document, json_object *node)
{
        const char *reference = field_text(node, "$ref");

        if (reference)
                assert_int_equal(json_pointer_get(document, reference + 1, &node), 0);
        return node;
}

static size_t count_fields(const struct field *fields)
{
        size_t n = 0;

        while (fields[n].name)
                n++;
        return n;
}

static void assert_object_matches(json_object *document, json_object *schema,
                                  const struct field *fields);

/* A reference may stand in an allOf, so that it can have a default. */
static void assert_value_matches(json_object *document, const struct field *field,
                                 json_object *described)
{
        static const char *const types[FIELD_OBJECT + 1] = {
                [FIELD_FLAG] = "boolean",  [FIELD_NUMBER] = "integer", [FIELD_REAL] = "number",
                [FIELD_LABELS] = "object", [FIELD_ARRAY] = "array",    [FIELD_OBJECT] = "object",
        };
        json_object *schema =
                resolve(document, field_get(described, "allOf") ? field_item(described, "allOf", 0)
                                                                : described);
        json_object *items = field_get(schema, "items");

        if (field->type != FIELD_SESSION)
                assert_contains(json_object_get_string(field_get(schema, "type")),
                                types[field->type] ?: "string");
        if (field->type == FIELD_NUMBER)
                assert_int_equal(field->min, field_number(schema, "minimum", 0));
        assert_int_equal(field->max, field_number(schema, "maximum", field->max));
        assert_int_equal(field->max, field_number(schema, "maxLength", field->max));
        assert_int_equal(field->max, field_number(schema, "maxItems", field->max));

        if (field->type == FIELD_CHOICE) {
                assert_int_equal(field->max, field_length(schema, "enum"));
                for (size_t i = 0; i < field->max; i++)
                        assert_true(name_find(field->choices, field->max,
                                              json_object_get_string(
                                                      field_item(schema, "enum", i))) >= 0);
        } else if (field->type == FIELD_OBJECT && field->fields) {
                assert_object_matches(document, schema, field->fields);
        } else if (field->type == FIELD_ARRAY && field->fields && *field->fields->name) {
                assert_value_matches(document, field->fields, field_item(items, "oneOf", 0));
                assert_object_matches(document, field_item(items, "oneOf", 1), field->fields);
        } else if (field->type == FIELD_ARRAY && field->fields) {
                assert_value_matches(document, field->fields, items);
        }
}

static const struct field *assert_field_matches(json_object *document, const struct field *fields,
                                                const char *name, json_object *schema)
{
        struct error err = { 0 };
        const struct field *field = field_find(fields, name, &err);

        if (!field)
                fail_msg("only the schema has '%s'", name);
        assert_value_matches(document, field, schema);
        return field;
}

static void assert_method_matches(json_object *document, const struct method *method)
{
        json_object *described = NULL;

        for (size_t i = 0; i < field_length(document, "methods"); i++)
                if (string_equal(field_text(field_item(document, "methods", i), "name"),
                                 method->name))
                        described = field_item(document, "methods", i);
        if (!described)
                fail_msg("the schema lacks %s", method->name);

        assert_int_equal(count_fields(method->params), field_length(described, "params"));
        for (size_t i = 0; i < field_length(described, "params"); i++) {
                json_object *param = resolve(document, field_item(described, "params", i));
                const struct field *field =
                        assert_field_matches(document, method->params, field_text(param, "name"),
                                             field_get(param, "schema"));

                assert_int_equal(field->required, field_flag(param, "required", false));
        }
}

static void test_every_method_takes_the_params_of_the_schema(void **state)
{
        CLEANUP(json_object_put) json_object *document = load_schema();

        for (const struct method *const *table = method_tables; *table; table++)
                for (const struct method *method = *table; method->name; method++)
                        assert_method_matches(document, method);
}

static void assert_object_matches(json_object *document, json_object *schema,
                                  const struct field *fields)
{
        json_object *properties = field_get(resolve(document, schema), "properties");

        assert_int_equal(count_fields(fields), json_object_object_length(properties));
        json_object_object_foreach(properties, key, property) {
                const struct field *field = assert_field_matches(document, fields, key, property);

                if (field->type == FIELD_CHOICE)
                        assert_string_equal(field->choices[field->fallback],
                                            field_text(property, "default"));
                else
                        assert_int_equal(field->fallback,
                                         json_object_get_uint64(field_get(property, "default")));
        }
}

static void test_a_config_has_the_fields_of_the_schema(void **state)
{
        CLEANUP(json_object_put) json_object *document = load_schema();

        assert_object_matches(
                document,
                field_get(field_get(field_get(document, "components"), "schemas"), "Config"),
                config_fields);
}

static void test_a_session_is_an_id_a_name_or_last(void **state)
{
        static const struct {
                const char *params;
                struct session_ref ref;
        } cases[] = {
                { "{'session':7,'run':2}", { .id = 7, .run = 2 } },
                { "{'session':'7'}", { .id = 7 } },
                { "{'session':'build'}", { .name = "build" } },
                { "{'session':'0'}", { .name = "0" } },
                { "{'session':'last'}", { 0 } },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                CLEANUP(json_object_put) json_object *params = json_tokener_parse(cases[i].params);
                struct session_ref ref = params_session(params);

                assert_int_equal(ref.id, cases[i].ref.id);
                assert_int_equal(ref.run, cases[i].ref.run);
                assert_true(string_equal(ref.name, cases[i].ref.name));
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_every_method_takes_the_params_of_the_schema),
                cmocka_unit_test(test_a_config_has_the_fields_of_the_schema),
                cmocka_unit_test(test_a_session_is_an_id_a_name_or_last),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
