#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/compare/contest.h"
#include "client/pmuctl/measure/measurement.h"

enum {
        EXIT_UNDECIDED = 3,
};

#define AT(member) offsetof(struct contest_options, member)

static int option_warmup(void *member, const char *value, struct error *err)
{
        CONTAINER_OF(member, struct contest_options, n_warmups)->has_warmups = true;
        return option_number(member, value, err);
}

static const struct option_spec compare_specs[] = {
        { 'r', "repeat", "N", option_positive, AT(n_rounds), "run exactly N pairs" },
        { 0, "max-time", "TIME", option_duration, AT(max_time_ns),
          "give up after this long (1m; without gates 10s)" },
        { 0, "warmup", "N", option_warmup, AT(n_warmups),
          "first run each N times, and keep nothing (1)" },
        { 0, "prepare", "COMMAND", option_text, AT(launch.prepare),
          "run this in a shell before each run" },
        { 0, "shell", NULL, option_flag, AT(launch.shell), "run the commands with /bin/sh" },
        { 0, "ignore-failure", NULL, option_flag, AT(launch.ignore_failure),
          "accept any exit status of a command" },
        { 0, "show-output", NULL, option_flag, AT(launch.show_output),
          "pass the commands' output on to stderr" },
        WAIT_OPTION(AT(wait_ns)),
        { 0 },
};

static int check(const struct cli *cli, const struct contest_options *options, struct error *err)
{
        if (options->n_rounds > MAX_ROUNDS)
                return error_set(err, ERROR_USAGE, "-r can be at most %d", MAX_ROUNDS);
        if ((options->view.by || options->view.children) && !contest_profiles(options))
                return error_set(err, ERROR_USAGE, "--by and --children are for profiles: add -g");
        if (string_equal(options->view.format, "svg")) {
                error_hint(err, "Add -g --name NAME, and then run 'pmuctl diff NAME-a-profile "
                                "NAME-b-profile -o change.svg'.");
                return error_set(err, ERROR_USAGE, "only diff draws a flame graph");
        }
        return view_check(cli, &options->view, err);
}

/* Unless that is a pass or none, err says which gate had the worst outcome. */
static enum outcome worst_outcome(const struct contest_result *result, struct error *err)
{
        enum outcome worst = OUTCOME_NONE;

        FIELD_FOREACH(comparison, result, comparisons) {
                struct error own = { 0 };
                enum outcome outcome = gates_check(comparison, &own);

                if (outcome <= worst)
                        continue;
                worst = outcome;
                *err = own;
                if (field_length(result, comparisons) > 1)
                        error_format(err, own.kind, "for %s, %s", side_letter(comparison, SIDE_B),
                                     own.message);
        }
        return worst;
}

static bool needs_more(const struct contest_result *result)
{
        FIELD_FOREACH(comparison, result, comparisons)
                if (gates_find_open(comparison))
                        return true;
        return false;
}

static void print_result(FILE *out, const struct contest_result *result,
                         const struct view_options *view)
{
        FIELD_FOREACH(comparison, result, comparisons) {
                if (comparison_index > 0)
                        fputc('\n', out);
                comparison_print(out, view, comparison);
        }
}

static int compare_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct contest_options *options = values;
        CLEANUP_JSON struct contest_result *result = NULL;
        struct error verdict = { 0 };

        int r = check(cli, options, err);
        if (r == 0)
                r = contest_run(cli, options, arguments, &result, err);

        enum outcome outcome = worst_outcome(result, &verdict);
        if (result) {
                field_set(result, outcome, json_new_text(outcome_names[outcome]));
                cli_print(cli, result, print_result, &options->view);
        }

        /* 1 is kept for a gate that failed, so that CI can tell that from a broken job. */
        if (r == -EINTR)
                cli->exit_status = EXIT_SIGNALED + cli->signals->interruption;
        else if (r < 0 && err->kind != ERROR_USAGE && cli->exit_status == 0)
                cli->exit_status = EXIT_PMUCTL_FAILED;
        if (r < 0 || outcome <= OUTCOME_PASSED)
                return r;

        *err = verdict;
        cli->exit_status = outcome == OUTCOME_FAILED ? EXIT_FAILURE : EXIT_UNDECIDED;
        if (outcome == OUTCOME_UNDECIDED && needs_more(result))
                error_hint(err,
                           "That is after %" PRIu64 " pairs. Allow more, widen the limit, or "
                           "gate on a steadier event.",
                           field_number(result, pairs));
        return -EDOM;
}

const struct command compare_command = {
        .name = "compare",
        .arguments = "'COMMAND A' 'COMMAND B'...",
        .min_arguments = 2,
        .max_arguments = MAX_COMMANDS,
        .description =
                "Runs the commands in pairs, in random order, so that a machine's drift cancels,\n"
                "and gives each one's change from the first with a 95% confidence interval. Each\n"
                "is one argument, split as a shell would. Without -r it goes on until every gate\n"
                "is decided. With -g it then profiles them, to show which functions changed.\n"
                "Gates are as for diff. The exit status is 0 if all passed, 1 if one failed, 3 if\n"
                "one is undecided, and 125 if a command or pmuctl itself failed.\n",
        .examples = "  pmuctl compare 'gzip -1 -c data' 'gzip -6 -c data'\n"
                    "  pmuctl compare --fail-above task-clock=3% -g old/bench new/bench\n"
                    "  pmuctl compare -r 20 --prepare 'make clean' 'make CC=gcc' 'make CC=clang'\n",
        .options_size = sizeof(struct contest_options),
        .groups = { { compare_specs },
                    { gate_specs, AT(gates) },
                    { view_specs, AT(view) },
                    { config_specs, AT(config) },
                    { sampling_specs, AT(sampling) } },
        .run = compare_run,
};
