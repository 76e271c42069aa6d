#include "tests/unit/unit.h"

#include <fcntl.h>

#include "daemon/config/settings.h"

#define SETTINGS(name, text) CLEANUP(settings_clear) struct settings name = parse(text)

static const char clean[] = "[access]\n"
                            "users = root 1000 @0\n"
                            "operators = 7\n"
                            "[limits]\n"
                            "drains_per_second = 50\n"
                            "run_bytes = 3M\n"
                            "[retention]\n"
                            "max_age = 2d\n"
                            "max_size = 1G\n"
                            "[session Web]\n"
                            "events = cs,{faults,migrations}:u,cpu/event=1,edge/\n"
                            "cpus = all\n"
                            "fit = exact\n"
                            "auto_metrics = true\n"
                            "interval_ms = 500\n"
                            "labels = a=1,b=x y\n";

static struct settings parse(const char *text)
{
        struct settings settings = { 0 };
        struct error err = { 0 };

        if (settings_parse(&settings, "f", text, strlen(text), &err) < 0)
                fail_msg("%s", err.message);
        return settings;
}

static void assert_means_clean(const char *text)
{
        SETTINGS(settings, text);
        SETTINGS(reference, clean);
        const struct policy *policy = &settings.policy;

        assert_int_equal(policy->users.n_uids, 2);
        assert_memory_equal(policy->users.uids, ((uid_t[]){ 0, 1000 }), 2 * sizeof(uid_t));
        assert_true(policy->users.n_gids == 1 && policy->users.gids[0] == 0);
        assert_true(policy->operators.n_uids == 1 && policy->operators.n_gids == 0);
        assert_int_equal(policy->limits.drains_per_second, 50);
        assert_int_equal(policy->limits.run_bytes, 3 * 1024 * 1024);
        assert_int_equal(settings.retention.max_age_s, 2 * 24 * 3600);
        assert_int_equal(settings.retention.max_bytes, 1024 * 1024 * 1024);
        assert_int_equal(settings.n_sessions, 1);
        assert_string_equal(settings.sessions[0]->text, reference.sessions[0]->text);
}

static void test_a_session_is_a_background_config(void **state)
{
        SETTINGS(settings, clean);
        const struct config *config = settings.sessions[0];

        assert_string_equal(config->name, "Web");
        assert_string_equal(config->events[0].text, "cs,{faults,migrations}:u,cpu/event=1,edge/");
        assert_true(config->claim == CLAIM_BACKGROUND && config->fit == FIT_EXACT);
        assert_true(config->target.all_cpus && config->auto_metrics && config->interval_ms == 500);
        assert_string_equal(config->labels[1].value, "x y");
}

static void test_an_untidy_file_means_the_same(void **state)
{
        assert_means_clean("\xef\xbb\xbf[ Access ] ; who\r\n"
                           "\tUSERS=root,\xc2\xa0 1000   # caf\xe9\r\n"
                           "  users : @0\r\n"
                           "    Operators = \"7\"\r\n"
                           "\r\n"
                           " [LIMITS]\r"
                           "Drains-Per-Second\t=\t50\r"
                           "run_bytes = 3 MiB\n"
                           "[retention]\n"
                           "max_age = 48 Hours\n"
                           "max_size = 1024m\n"
                           "[Session   \"Web\"]\n"
                           "Events = cs  { faults , migrations } :u, cpu/event = 1, edge/,\n"
                           "CPUs = ALL\n"
                           "Claim = Background\n"
                           "Fit = Exact\n"
                           "auto_metrics = Yes\n"
                           "interval_ms = 500\n"
                           "labels = b = x y\n"
                           "labels = a=1");
}

static void test_an_empty_file_gives_the_defaults(void **state)
{
        SETTINGS(settings, "");

        assert_string_equal(settings.policy.users_text, "@pmu");
        assert_int_equal(settings.policy.limits.sessions, 512);
        assert_int_equal(settings.retention.max_age_s, 90 * 24 * 3600);
}

static void test_the_example_states_the_defaults(void **state)
{
        CLEANUP(close) int fd = open(SOURCE_ROOT "/daemon/pmud.conf", O_RDONLY | O_CLOEXEC);
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        assert_int_equal(buffer_add_file(&text, fd, 1 << 20), 0);
        for (char *line = text.data; (line = strstr(line, "\n#")); line++)
                if (line[2] != ' ' && line[2] != '\n')
                        line[1] = ' ';

        SETTINGS(example, text.data);
        SETTINGS(defaults, "");
        assert_memory_equal(&example.policy.limits, &defaults.policy.limits, sizeof(struct limits));
        assert_memory_equal(&example.retention, &defaults.retention, sizeof(struct retention));
        assert_string_equal(example.policy.users_text, defaults.policy.users_text);
        assert_int_equal(example.n_sessions, 2);
}

static void test_long_lines_and_names_are_read_whole(void **state)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        buffer_add_format(&text, "[session n%0200d]\n#%50000s\n[access]\nusers =", 1, "");
        for (int uid = 10000; uid < 12000; uid++)
                buffer_add_format(&text, " %d", uid);

        SETTINGS(settings, text.data);
        assert_int_equal(strlen(settings.sessions[0]->name), 201);
        assert_int_equal(settings.policy.users.n_uids, 2000);
        assert_int_equal(settings.policy.users.uids[1999], 11999);
}

static void test_each_mistake_is_given_its_line(void **state)
{
        static const char *const cases[][3] = {
                { "users = 1", "f:1: 'users' stands before any section", "[access]" },
                { "\n\r\n[acess]", "f:3: unknown section", "[access]" },
                { "[access", "f:1: this heading", "." },
                { "[access]\nusers = 1\n  2\n[x]", "f:3: expected 'key = value'", "repeat" },
                { "[access]\nusers = no-such-user", "f:2: there is no user 'no-such-user'", "." },
                { "[access]\nusers = @no-such-group", "f:2: there is no group", "." },
                { "[access]\nusers = \xff", "f:2: this line is not UTF-8", "." },
                { "[limits]\nsesions = 1", "f:2: unknown key 'sesions'", "'sessions'" },
                { "[limits]\nsessions = -1", "f:2: 'sessions' must be", "." },
                { "[limits]\nsessions = 1,000", "f:2: 'sessions' must be", "." },
                { "[limits]\nsessions =", "f:2: 'sessions' must be", "." },
                { "[limits]\nsessions=1\nsessions=2", "f:3: 'sessions' is set on line 2", "." },
                { "[limits]\nrun_bytes = 99999999999T", "f:2: 'run_bytes' is too large", "." },
                { "[retention]\nmax_age = 30", "f:2: 'max_age' must be a time", "." },
                { "[retention]\nmax_age = 6M", "f:2: 'max_age' must be a time", "months" },
                { "[retention]\nmax_size = 500", "f:2: 'max_size' must be at least", "500M" },
                { "[session]", "f:1: [session] needs a name", "." },
                { "[session 7]\nfit = exact\n[limits]", "f:1: 'config.name' cannot be", "." },
                { "[session a]\n[session a]", "f:2: there is a session 'a' on line 1", "." },
                { "[session a]\ninterval_ms = 1s", "f:2: 'interval_ms' must be", "." },
                { "[session a]\nclaim = shared", "f:2: 'claim' can only be", "." },
                { "[session a]\ncpus = 0\ncgroup = x", "f:3: 'cpus' or 'cgroup' is set", "." },
                { "[session a]\nlabels = a=1 b=2", "f:2: the label", "commas" },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct settings settings = { 0 };
                struct error err = { 0 };

                assert_true(settings_parse(&settings, "f", cases[i][0], strlen(cases[i][0]), &err) <
                            0);
                assert_contains(err.message, cases[i][1]);
                assert_contains(err.hint, cases[i][2]);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_session_is_a_background_config),
                cmocka_unit_test(test_an_untidy_file_means_the_same),
                cmocka_unit_test(test_an_empty_file_gives_the_defaults),
                cmocka_unit_test(test_the_example_states_the_defaults),
                cmocka_unit_test(test_long_lines_and_names_are_read_whole),
                cmocka_unit_test(test_each_mistake_is_given_its_line),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
