#include "client/pmuctl/export/json_index.h"

#include "tests/unit/unit.h"

static void test_a_member_is_found_past_nested_ones_of_its_name(void **state)
{
        CLEANUP(json_index_clear) struct json_index index = { 0 };
        const struct value *object = json_index_read(
                &index, " {\"a\": {\"n\": 1}, \"s\": \"\\\"n\\\":2}\\\\\", \"none\": null, "
                        "\"n\": 18446744073709551615, \"real\": -2.5e-3} ");

        assert_true(value_number(value_member(object, "n")) == UINT64_MAX);
        assert_int_equal(value_number(value_member(value_member(object, "a"), "n")), 1);
        assert_true(value_real(value_member(object, "real")) == -2.5e-3);
        assert_null(value_member(object, "none"));
        assert_null(value_member(value_member(object, "s"), "n"));
        assert_null(value_member(value_member(object, "absent"), "n"));
}

static void test_items_give_what_a_string_says_and_the_text_of_the_rest(void **state)
{
        static const char *const expected[] = { "", "a\"\n\xc3\xa9", "null", "[]", "[{},\"]\"]" };
        CLEANUP(json_index_clear) struct json_index index = { 0 };
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        const struct value *item = NULL;
        const struct value *array =
                json_index_read(&index, "[\"\",\"a\\\"\\n\\u00e9\",null,[],[{},\"]\"]]");

        for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
                item = value_next_item(array, item);
                assert_string_equal(value_text(item, &text), expected[i]);
        }
        assert_null(value_next_item(array, item));
}

static void test_a_text_that_is_cut_short_or_too_deep_is_refused(void **state)
{
        static const char whole[] = "{\"a\":[1,\"x\\\"\",{\"b\":null}],\"c\":\"\\\\\"}";
        CLEANUP(json_index_clear) struct json_index index = { 0 };
        char deep[201] = { 0 };

        for (size_t size = 0; size < strlen(whole); size++) {
                CLEANUP(free) char *part = strndup(whole, size);

                assert_null(json_index_read(&index, part));
        }
        assert_non_null(json_index_read(&index, whole));

        memset(deep, '[', 100);
        memset(deep + 100, ']', 100);
        assert_null(json_index_read(&index, deep));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_member_is_found_past_nested_ones_of_its_name),
                cmocka_unit_test(test_items_give_what_a_string_says_and_the_text_of_the_rest),
                cmocka_unit_test(test_a_text_that_is_cut_short_or_too_deep_is_refused),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
