#include "daemon/metrics/definitions.h"
#include "tests/unit/unit.h"

static int load_with(struct definitions **ret, const char *text, struct error *err)
{
        assert_int_equal(definitions_load(ret, "/nonexistent/metrics.d", err), 0);

        int r = definitions_read(*ret, "mine.json", text, strlen(text), err);
        return r < 0 ? r : definitions_check(*ret, err);
}

static void test_a_file_adds_and_replaces_whatever_its_line_ends(void **state)
{
        CLEANUP(definitions_unref) struct definitions *definitions = NULL;
        struct error err = { 0 };

        assert_int_equal(load_with(&definitions,
                                   "\xef\xbb\xbf\r\n{\"bundles\": [{\"name\": \"mine\", "
                                   "\"metrics\": [\"ipc\", \"ghz\"]}],\r\n\"metrics\": "
                                   "[{\"name\": \"IPC\", \"unit\": null, \"formulas\": [\"[cs]\"]}]"
                                   "}\r\n",
                                   &err),
                         0);
        assert_string_equal(definitions_find(definitions, "ipc", NULL)->parts[0], "[cs]");
        assert_int_equal(definitions_find(definitions, "Mine", NULL)->n_parts, 2);
}

static void test_errors_name_the_file_and_the_cause(void **state)
{
        static const char *const cases[][3] = {
                { "", "mine.json:1: ", "" },
                { "{\n\"metrics\": [\n,]}", "mine.json:3: ", "" },
                { "{}\n{}", "mine.json:2: text follows the JSON object", "" },
                { "[]", "mine.json:1: the file does not hold a JSON object", "" },
                { "{\"metric\": []}", "mine.json: unknown key 'metric'", "'metrics'" },
                { "{\"metrics\": {}}", "'metrics' must be a JSON array", "" },
                { "{\"metrics\": [7]}", "mine.json: metric 1: it must be", "" },
                { "{\"metrics\": [{\"name\": \"a:u\"}]}", "no valid 'name'", "a letter" },
                { "{\"metrics\": [{\"name\": \"a\"}]}", "metric 'a': 'formulas' must hold", "" },
                { "{\"metrics\": [{\"name\": \"a\", \"formulas\": [1]}]}", "must hold strings",
                  "" },
                { "{\"metrics\": [{\"name\": \"a\", \"formulas\": [\"1\"]}]}", "has no event", "" },
                { "{\"metrics\": [{\"name\": \"a\", \"formulas\": [\"[b] +\"]}]}",
                  "mine.json: metric 'a': a number", "A formula looks like" },
                { "{\"bundles\": [{\"name\": \"a\", \"metrics\": [\"icp\"]}]}",
                  "mine.json: bundle 'a': unknown metric 'icp'", "'ipc'" },
                { "{\"bundles\": [{\"name\": \"a\", \"metrics\": [\"a\"]}]}", "is a bundle", "" },
                { "{\"metrics\": [{\"name\": \"a\", \"formulas\": [\"[b]\"]}],"
                  " \"bundles\": [{\"name\": \"A\", \"metrics\": [\"ipc\"]}]}",
                  "defined twice", "" },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                CLEANUP(definitions_unref) struct definitions *definitions = NULL;
                struct error err = { 0 };

                assert_true(load_with(&definitions, cases[i][0], &err) < 0);
                assert_contains(err.message, cases[i][1]);
                assert_contains(err.hint, cases[i][2]);
        }
}

static void test_definitions_in_use_outlast_a_reload(void **state)
{
        struct metric_library *library = NULL;
        struct definitions *loaded = NULL;
        struct error err = { 0 };

        assert_int_equal(definitions_load(&loaded, NULL, &err), 0);
        assert_int_equal(metric_library_new(&library, loaded), 0);
        CLEANUP(definitions_unref) struct definitions *old = metric_library_get(library);
        metric_library_replace(library, definitions_new());
        CLEANUP(definitions_unref) struct definitions *new = metric_library_get(library);
        metric_library_free(library);

        assert_non_null(definitions_find(old, "ipc", NULL));
        assert_null(definitions_find(new, "ipc", NULL));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_file_adds_and_replaces_whatever_its_line_ends),
                cmocka_unit_test(test_errors_name_the_file_and_the_cause),
                cmocka_unit_test(test_definitions_in_use_outlast_a_reload),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
