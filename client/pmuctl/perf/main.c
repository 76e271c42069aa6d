/* pmud-perf: perf's command line and output formats, over pmuctl's code. */
#include "client/pmuctl/perf/commands.h"
#include "client/pmuctl/perf_data/layout.h"

const char program_name[] = "pmud-perf";

static const struct {
        const struct command *command;
        const char *summary;
} entries[] = {
        { &perf_stat_command, "count events" },
        { &perf_record_command, "sample events into a perf.data" },
        { &perf_report_command, "sum the samples of such a file" },
        { &perf_script_command, "list them" },
        { &perf_list_command, "list the events that work here" },
};

static int print_help(void)
{
        puts("Usage: pmud-perf COMMAND [OPTIONS] [ARGUMENTS]\n\n"
             "Takes perf's command line, and measures through pmud.\n\nCommands:");
        for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
                printf("  %-10s%s\n", entries[i].command->name, entries[i].summary);
        puts("  version   print the version\n\n'pmud-perf COMMAND --help' lists a command's "
             "options.");
        return command_flush_help();
}

/* Tools read the first two numbers to choose their options and parsers. */
static int print_version(void)
{
        printf("perf version " PERF_VERSION_PREFIX "%s\n", pmud_version());
        return command_flush_help();
}

int main(int argc, char **argv)
{
        /* There is no pager to turn off. */
        if (argc > 1 && string_equal(argv[1], "--no-pager")) {
                argc--;
                argv++;
        }

        const char *name = argc > 1 ? argv[1] : "help";
        bool is_help = string_equal(name, "help") || string_equal(name, "--help") ||
                       string_equal(name, "-h");
        bool is_version = string_equal(name, "version") || string_equal(name, "--version") ||
                          string_equal(name, "-v");
        struct error err = { 0 };

        if (argc <= 2 && (is_help || is_version))
                return is_help ? print_help() : print_version();
        for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
                if (string_equal(name, entries[i].command->name))
                        return command_main(entries[i].command, argv);

        error_hint(&err, "'pmud-perf --help' lists what is. 'pmuctl yield -- perf ...' runs perf "
                         "itself beside pmud.");
        error_format(&err, ERROR_USAGE, "perf's '%s%s%s' is not supported", name,
                     is_help || is_version ? " " : "", is_help || is_version ? argv[2] : "");
        command_print_error(&err);
        return EXIT_USAGE;
}
