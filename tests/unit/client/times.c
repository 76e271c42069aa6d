#include "tests/unit/unit.h"

#include "client/pmuctl/base/times.h"

/* 2026-01-31T12:00:00Z, which is 14:00 in the zone that main() sets. */
#define NOON_S INT64_C(1769860800)

static void durations_take_units_fractions_and_sums(void **state)
{
        static const struct {
                const char *text;
                uint64_t ns;
        } cases[] = {
                { "0", 0 },
                { "7ns", 7 },
                { "250ms", 250000000 },
                { "0.1s", 100000000 },
                { "1.5m", 90 * NS_PER_S },
                { "1h30min", 5400 * NS_PER_S },
                { "2d", 172800 * NS_PER_S },
        };
        uint64_t ns;

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                assert_int_equal(duration_parse(cases[i].text, &ns), 0);
                assert_int_equal(ns, cases[i].ns);
        }
}

static void unclear_and_endless_durations_are_refused(void **state)
{
        static const char *const bad[] = { "",    "10",   "s",    "-1s", "1 s",
                                           "1.s", "1,5s", "1e3s", "1h30" };
        uint64_t ns;

        for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
                assert_int_equal(duration_parse(bad[i], &ns), -EINVAL);
        assert_int_equal(duration_parse("99999999999999999999999s", &ns), -ERANGE);
        assert_int_equal(duration_parse("20000w", &ns), -ERANGE);
}

static void moments_are_local_and_in_the_past(void **state)
{
        static const struct {
                const char *text;
                int64_t hours_ago;
        } cases[] = {
                { "now", 0 },
                { "2h", 2 },
                { "03:00", 11 },
                { "15:00:00", 23 },
                { "today", 14 },
                { "yesterday", 38 },
                { "2026-01-30", 38 },
                { "2026-01-31 13:00", 1 },
                { "2026-01-31T09:00:00Z", 3 },
                { "2026-01-31T09:00:00-01:00", 2 },
        };
        int64_t time_us;

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                assert_int_equal(moment_parse_past(cases[i].text, NOON_S * 1000000, &time_us), 0);
                assert_int_equal(time_us, (NOON_S - cases[i].hours_ago * 3600) * 1000000);
        }
}

static void moments_that_do_not_exist_are_refused(void **state)
{
        static const char *const bad[] = {
                "", "soon", "25:00", "12", "2026-02-30", "2026-01-31 x"
        };
        int64_t time_us;

        for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
                assert_int_equal(moment_parse_past(bad[i], NOON_S * 1000000, &time_us), -EINVAL);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(durations_take_units_fractions_and_sums),
                cmocka_unit_test(unclear_and_endless_durations_are_refused),
                cmocka_unit_test(moments_are_local_and_in_the_past),
                cmocka_unit_test(moments_that_do_not_exist_are_refused),
        };

        setenv("TZ", "EET-2", true);
        tzset();
        return cmocka_run_group_tests(tests, NULL, NULL);
}
