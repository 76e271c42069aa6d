#include "client/pmuctl/base/private.h"
#include "client/pmuctl/commands/commands.h"
#include "proto/text.h"

/*
 * Without a struct command, it is the program pmuctl-NAME. Commands that need large libraries are
 * built that way, since loading those would slow down every other command.
 */
static const struct entry {
        const char *name;
        const struct command *command;
        const char *summary;
        /* Begins a group in the help. */
        const char *heading;
} entries[] = {
        { "stat", &stat_command, "count events of a command, a process, a cgroup or CPUs",
          "Measure" },
        { "record", &record_command, "sample where events happen" },
        { "compare", &compare_command, "run commands in turn, and tell or gate on their change" },
        { "top", NULL, "watch each CPU's rates and metrics live" },
        { "yield", &yield_command, "keep the counters clear for another tool" },
        { "stage", &stage_command, "check a measurement and store it", "Measure step by step" },
        { "start", &start_command, "start a run of a session" },
        { "read", &read_command, "print what a run has counted so far" },
        { "mark", &mark_command, "name the phase of a run that ends now" },
        { "stop", &stop_command, "stop a run and print its result" },
        { "sessions", &sessions_command, "list and find sessions", "Look back" },
        { "show", &show_command, "show a run, over time and in its parts" },
        { "report", &report_command, "sum a run's samples by function, line, process or stack" },
        { "explain", &explain_command, "say what moved at some time, and who moved it" },
        { "annotate", NULL, "show a function's source or instructions with their shares" },
        { "symbolize", NULL, "give a run names and lines from debug files" },
        { "export", NULL, "write a run as CSV, SQLite, a trace, a page or a profile" },
        { "diff", &diff_command, "compare two sessions, or gate on their change" },
        { "delete", &delete_command, "delete sessions" },
        { "info", &info_command, "show the CPUs, the PMUs and what works", "The machine" },
        { "list", &list_command, "list events and metrics" },
        { "status", &status_command, "show who holds the counters, and pmud's health" },
        { "doctor", &doctor_command, "check that counting works, and say what to mend" },
        { "exporter", NULL, "serve the always-on sessions to Prometheus" },
        { "call", &call_command, "call a JSON-RPC method" },
};

static int print_help(void)
{
        puts("Usage: pmuctl [OPTIONS] COMMAND [ARGUMENTS]\n\n"
             "Measures with the machine's performance counters, through pmud.");
        for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
                if (entries[i].heading)
                        printf("\n%s:\n", entries[i].heading);
                printf("  %-11s%s\n", entries[i].name, entries[i].summary);
        }

        puts("\nOptions, before or after the command:");
        options_print(common_options, stdout);
        puts("\nExamples:\n"
             "  pmuctl stat -- make -j8\n"
             "  pmuctl --private stat -e page-faults -- ls\n"
             "  pmuctl show last\n\n"
             "An ID is a session's number, its name or 'last', with .RUN for one of its runs.\n"
             "'pmuctl COMMAND --help' tells more of a command.");
        return command_flush_help();
}

static const struct entry *find_entry(const char *name, struct error *err)
{
        struct near_miss miss = { .word = name };

        for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
                if (string_equal(entries[i].name, name))
                        return &entries[i];
                near_miss_consider(&miss, entries[i].name);
        }

        near_miss_hint(&miss, NULL, err);
        error_format(err, ERROR_USAGE, "unknown command '%s'", name);
        return NULL;
}

static int fail(struct error *err)
{
        if (err->kind == ERROR_USAGE && !err->hint[0])
                error_hint(err, "See 'pmuctl --help'.");
        command_print_error(err);
        return err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static int dispatch(const char *name, char **argv)
{
        CLEANUP(free) char *program = NULL;
        struct error err = { 0 };

        const struct entry *entry = find_entry(name, &err);
        if (entry && entry->command)
                return command_main(entry->command, argv);

        if (entry && program_find_command(&program, name, &err) == 0) {
                execv(program, argv);
                error_format(&err, ERROR_INTERNAL, "cannot run %s: %m", program);
        }
        return fail(&err);
}

int main(int argc, char **argv)
{
        struct error err = { 0 };
        struct cli cli = { 0 };
        char **words;

        if (options_parse(&(struct option_set){ common_options, &cli }, 1, argv, true, &words,
                          &err) < 0)
                return fail(&err);

        bool asks_help = string_equal(words[0], "help");
        if (asks_help && words[1])
                return dispatch(words[1],
                                (char *[]){ argv[0], words[1], (char[]){ "--help" }, NULL });
        if (words[0] && !asks_help)
                return dispatch(words[0], argv);
        if (cli.help || asks_help)
                return print_help();
        if (cli.version)
                return command_print_version();

        error_format(&err, ERROR_USAGE, "no command given");
        return fail(&err);
}
