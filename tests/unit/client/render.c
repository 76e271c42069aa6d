/* Results that a machine without a PMU never gives, and the edges of the formats. */
#include "tests/unit/unit.h"

#include <math.h>
#include <pty.h>
#include <termios.h>

#include "client/pmuctl/measure/statistics.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"

/* Outside its strict mode json-c takes single quotes, which keeps these readable. */
#define assert_renders(render, json, expected)                                                     \
        do {                                                                                       \
                CLEANUP_JSON void *answer_ = json_tokener_parse(json);                             \
                CLEANUP(free) char *text_ = NULL;                                                  \
                size_t size_;                                                                      \
                FILE *out_ = open_memstream(&text_, &size_);                                       \
                                                                                                   \
                assert_non_null(answer_);                                                          \
                render(out_, answer_);                                                             \
                fclose(out_);                                                                      \
                assert_string_equal(text_, expected);                                              \
        } while (0)

static void numbers_are_grouped_and_never_round_to_nothing_or_all(void **state)
{
        assert_string_equal(format_count(999).text, "999");
        assert_string_equal(format_count(1000).text, "1,000");
        assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
        assert_string_equal(format_real(-123456.789, 2).text, "-123,456.79");
        assert_string_equal(format_real(0.0003, 2).text, "0.0003");
        assert_string_equal(format_real(1e300, 2).text, "1.00e+300");
        assert_string_equal(format_real(NAN, 2).text, "-");
        assert_string_equal(format_percent(0.99999).text, "99.9%");
        assert_string_equal(format_duration(1002003004).text, "1.002 s");
        assert_string_equal(format_duration(3720 * NS_PER_S).text, "1h 02m");
        assert_string_equal(format_bytes(1536 << 10).text, "1.5 MiB");
}

static void a_count_that_is_not_exact_says_so(void **state)
{
        assert_renders(
                result_print_totals,
                "{'elapsed_ns': 2000000000, 'events': ["
                "{'name': 'clock', 'count': 1000000000, 'quality': 'exact', 'unit': 'ns', 'scale': "
                "1},"
                "{'name': 'a', 'count': 3000000, 'quality': 'scaled', 'scale': 1, 'coverage': 0.6},"
                "{'name': 'b', 'count': 5, 'quality': 'partial', 'scale': 1, 'coverage': 1},"
                "{'name': 'c', 'count': null, 'quality': 'not_counted', 'scale': 1, 'reason': "
                "'why'},"
                "{'name': 'd', 'count': 8, 'quality': 'exact', 'unit': 'Joules', 'scale': 0.5}]}",
                "\n"
                "EVENT      COUNT         RATE\n"
                "clock   1,000.00 ms      0.50 CPUs\n"
                "a      3,000,000         1.50 M/s       scaled: counted 60.0% of the time\n"
                "b              5                        partial\n"
                "c              -                        not counted: why\n"
                "d           4.00 Joules  2.00 Joules/s\n");
}

static void cpus_may_be_sparse_and_differ_by_event(void **state)
{
        assert_renders(result_print_cpus,
                       "{'events': [{'name': 'core', 'scale': 1, 'cpus': ["
                       "{'cpu': 0, 'count': 9007199254740993, 'quality': 'exact'},"
                       "{'cpu': 8, 'count': 2, 'quality': 'scaled'}]},"
                       "{'name': 'uncore', 'scale': 1, 'cpus': ["
                       "{'cpu': 8, 'count': null, 'quality': 'not_counted'}]}]}",
                       "\n"
                       "CPU                   core              uncore\n"
                       "  0  9,007,199,254,740,993\n"
                       "  8                      2 scaled  not counted\n");
}

static void a_rotated_region_is_divided_by_the_units_that_its_event_saw(void **state)
{
        assert_renders(
                regions_print,
                "{'events': [{'name': 'e', 'scale': 1}], 'regions': [{'tid': 7, 'thread': 'rx',"
                "'name': 'parse', 'calls': 8, 'units': 80, 'events': ["
                "{'count': 100, 'calls': 2, 'units': 20, 'quality': 'scaled'}]}]}",
                "\n"
                "REGION  THREAD  CALLS  UNITS    e\n"
                "parse   7 rx        8     80  100 in 25.0% of calls\n"
                "\n"
                "REGION, PER UNIT  THREAD     e\n"
                "parse             7 rx    5.00 scaled\n");
}

static void print_names(FILE *out, JSON_ARRAY(struct json_text) names)
{
        CLEANUP(table_clear) struct table table = { 0 };

        JSON_FOREACH(name, names) {
                table_row(&table);
                table_clipped(&table, NULL, 8, json_text(name));
                table_left(&table, NULL, "|");
        }
        table_print(&table, out);
}

static void text_is_escaped_and_aligned_by_display_width(void **state)
{
        assert_renders(print_names, "['計測', 'e\\u0301', '\\u001b[2J', '計測計測計測']",
                       "計測     |\n"
                       "e\u0301        |\n"
                       "\\x1b[2J  |\n"
                       "計測...  |\n");
}

static void print_ragged(FILE *out, JSON_ARRAY(struct json_text) rows)
{
        CLEANUP(table_clear) struct table table = { 0 };

        JSON_FOREACH(row, rows) {
                table_row(&table);
                for (const char *c = json_text(row); *c; c++)
                        table_left(&table, "T", figure("%c", *c).text);
        }
        table_print(&table, out);
}

static void rows_of_different_lengths_keep_their_columns(void **state)
{
        assert_renders(print_ragged, "['a', 'bcd', 'ef']", "T  T  T\na\nb  c  d\ne  f\n");
}

static void a_wide_table_is_printed_in_parts_on_a_terminal(void **state)
{
        static const char expected[] = "K  first  second\nk      1       2\n\nK  third\nk      3\n";
        static const char *const titles[] = { "K", "first", "second", "third" };
        CLEANUP(table_clear) struct table table = { .n_keys = 1 };
        CLEANUP(close) int master = -1;
        char shown[sizeof(expected)] = "";
        struct termios raw = { 0 };
        int slave;

        cfmakeraw(&raw);
        assert_int_equal(openpty(&master, &slave, NULL, &raw, &(struct winsize){ .ws_col = 20 }),
                         0);
        table_row(&table);
        for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
                table_right(&table, titles[i], figure("%c", "k123"[i]).text);

        FILE *out = fdopen(slave, "w");
        table_print(&table, out);
        fclose(out);

        for (size_t at = 0; at + 1 < sizeof(shown) && read(master, shown + at, 1) == 1;)
                at++;
        assert_string_equal(shown, expected);
}

static void a_sparkline_tells_nothing_from_little_from_unknown(void **state)
{
        CLEANUP(free) char *line = sparkline((double[]){ 0, 0.001, NAN, 50, 100 }, 5, false);

        assert_string_equal(line, "_. =#");
}

static void statistics_leave_out_unknown_runs_and_keep_the_worst_quality(void **state)
{
        CLEANUP_JSON void *runs = json_tokener_parse(
                "["
                "{'events': [{'name': 'e', 'count': 1000000000002, 'quality': 'scaled'}]},"
                "{'events': [{'name': 'e', 'count': null, 'quality': 'not_counted'}]},"
                "{'events': [{'name': 'e', 'count': 1000000000006, 'quality': 'exact'}]},"
                "{'events': [{'name': 'e', 'count': 1000000000004, 'quality': 'exact'}]}]");
        CLEANUP_JSON struct repeated *result = repeated_new(runs);
        assert_string_equal(object_text(field_item(field(result, statistics), events, 0)),
                            "{\"name\":\"e\",\"quality\":\"not_counted\",\"runs\":3,"
                            "\"mean\":1000000000004.0,\"stddev\":2.0,"
                            "\"min\":1000000000002,\"max\":1000000000006}");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(numbers_are_grouped_and_never_round_to_nothing_or_all),
                cmocka_unit_test(a_count_that_is_not_exact_says_so),
                cmocka_unit_test(cpus_may_be_sparse_and_differ_by_event),
                cmocka_unit_test(a_rotated_region_is_divided_by_the_units_that_its_event_saw),
                cmocka_unit_test(text_is_escaped_and_aligned_by_display_width),
                cmocka_unit_test(rows_of_different_lengths_keep_their_columns),
                cmocka_unit_test(a_wide_table_is_printed_in_parts_on_a_terminal),
                cmocka_unit_test(a_sparkline_tells_nothing_from_little_from_unknown),
                cmocka_unit_test(statistics_leave_out_unknown_runs_and_keep_the_worst_quality),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
