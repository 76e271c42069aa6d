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

static const struct field *assert_field_matches(const struct field *fields, const char *name,
                                                json_object *schema)
{
        struct error err = { 0 };
        const struct field *field = field_find(fields, name, &err);

        if (!field) {
                fail_msg("only the schema has '%s'", name);
        } else if (field->type == FIELD_NUMBER) {
                assert_string_equal(field_text(schema, "type"), "integer");
                assert_int_equal(field->min, field_number(schema, "minimum", 0));
                assert_int_equal(field->max, field_number(schema, "maximum", field->max));
        } else if (field->type == FIELD_TEXT) {
                assert_string_equal(field_text(schema, "type"), "string");
                assert_int_equal(field->max, field_number(schema, "maxLength", field->max));
        } else if (field->type == FIELD_FLAG) {
                assert_string_equal(field_text(schema, "type"), "boolean");
        }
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
                const struct field *field = assert_field_matches(
                        method->params, field_text(param, "name"), field_get(param, "schema"));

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

static void assert_object_matches(json_object *document, const char *name,
                                  const struct field *fields)
{
        json_object *schemas = field_get(field_get(document, "components"), "schemas");
        json_object *properties = field_get(field_get(schemas, name), "properties");

        assert_int_equal(count_fields(fields), json_object_object_length(properties));
        json_object_object_foreach(properties, key, schema)
                assert_field_matches(fields, key, schema);
}

static void test_a_config_has_the_fields_of_the_schema(void **state)
{
        CLEANUP(json_object_put) json_object *document = load_schema();

        assert_object_matches(document, "Config", config_fields);
        assert_object_matches(document, "Target", config_target_fields);
        assert_object_matches(document, "EventRequest", config_event_fields);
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
