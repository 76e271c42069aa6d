#include <fcntl.h>
#include <getopt.h>
#include <limits.h>

#include "daemon/base/heap.h"
#include "daemon/base/log.h"
#include "daemon/config/settings.h"
#include "daemon/explain.h"
#include "daemon/pmud.h"
#include "daemon/reader.h"

enum {
        EXIT_USAGE = 2
};

static const char usage[] =
        "Usage: pmud [OPTION]...\n"
        "  or:  pmud [--tables DIR] [--cpuid ID] [--sysfs DIR] --explain NAME...\n"
        "Own this machine's performance counters, and answer JSON-RPC on a Unix socket.\n"
        "It stays in the foreground. pmuctl(1) is its client.\n"
        "\n"
        "  --socket PATH     where to listen, unless systemd hands it a socket\n"
        "                    (" DEFAULT_SOCKET_PATH ")\n"
        "  --database PATH   where to keep results (" DEFAULT_DATABASE_PATH ")\n"
        "  --config PATH     its settings (" DEFAULT_CONFIG_PATH ", if that exists)\n"
        "  --tables DIR      the processor makers' events and metrics (" DEFAULT_TABLES_PATH ")\n"
        "  --check-config    check the settings, and exit\n"
        "  --explain         print what each event or metric NAME means, as JSON, and exit\n"
        "  --cpuid ID        explain for that processor, such as GenuineIntel-6-8F-4\n"
        "  --sysfs DIR       explain for the PMUs in this copy of /sys\n"
        "  --session-file    for pmuctl: serve only the session file on stdin\n"
        "  --help            print this, and exit\n"
        "  --version         print the version, and exit\n"
        "\n"
        "Example: pmud --socket /tmp/pmud.sock --database /tmp/pmud.db\n";

static const struct option options[] = {
        { "socket", required_argument, NULL, 's' }, { "database", required_argument, NULL, 'd' },
        { "config", required_argument, NULL, 'c' }, { "tables", required_argument, NULL, 't' },
        { "explain", no_argument, NULL, 'e' },      { "cpuid", required_argument, NULL, 'i' },
        { "sysfs", required_argument, NULL, 'y' },  { "check-config", no_argument, NULL, 'C' },
        { "session-file", no_argument, NULL, 'f' }, { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },      { 0 },
};

static int print(const char *text)
{
        if (fputs(text, stdout) != EOF && fflush(stdout) == 0)
                return EXIT_SUCCESS;

        log_error("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
}

static int usage_error(void)
{
        fputs("Try 'pmud --help'.\n", stderr);
        return EXIT_USAGE;
}

/* Were one of the three closed, the database could take its place and be logged into. */
static void fill_standard_descriptors(void)
{
        int fd;

        do
                fd = open("/dev/null", O_RDWR | O_CLOEXEC);
        while (fd >= 0 && fd <= STDERR_FILENO);
        close_cleanup(&fd);
}

struct arguments {
        struct paths paths;
        struct explain_request explain;
        bool only_check;
        bool only_explain;
        bool only_read;
};

static int failure(const struct error *err)
{
        log_error("%s", err->message);
        if (err->hint[0])
                log_error("%s", err->hint);
        return EXIT_FAILURE;
}

static int run(const struct arguments *arguments)
{
        const struct paths *paths = &arguments->paths;
        struct error err = { 0 };

        fill_standard_descriptors();
        if (arguments->only_explain) {
                int r = explain(&arguments->explain, paths, stdout, &err);

                return r < 0 ? failure(&err) : r > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        }
        if (arguments->only_read)
                return reader_serve(paths->socket, &err) < 0 ? failure(&err) : EXIT_SUCCESS;
        if (!arguments->only_check)
                return pmud_serve(paths, &err) < 0 ? failure(&err) : EXIT_SUCCESS;
        if (check_config(paths->config, paths->tables, &err) < 0)
                return failure(&err);
        return print("The configuration is valid.\n");
}

static bool arguments_take(struct arguments *arguments, int option)
{
        const char **texts[UCHAR_MAX] = {
                ['s'] = &arguments->paths.socket,  ['d'] = &arguments->paths.database,
                ['c'] = &arguments->paths.config,  ['t'] = &arguments->paths.tables,
                ['i'] = &arguments->explain.cpuid, ['y'] = &arguments->explain.sysfs,
        };

        if (texts[option])
                *texts[option] = optarg;
        arguments->only_check |= option == 'C';
        arguments->only_explain |= option == 'e';
        arguments->only_read |= option == 'f';
        return option != '?';
}

static bool arguments_agree(const struct arguments *arguments)
{
        const struct explain_request *explain = &arguments->explain;

        if (arguments->only_explain && !explain->names[0])
                log_error("--explain needs the name of an event or a metric");
        else if (!arguments->only_explain && explain->names[0])
                log_error("unexpected argument '%s'", explain->names[0]);
        else if (!arguments->only_explain && (explain->cpuid || explain->sysfs))
                log_error("--cpuid and --sysfs are only for --explain");
        else
                return true;
        return false;
}

int main(int argc, char **argv)
{
        struct arguments arguments = { 0 };

        for (int option, index; (option = getopt_long(argc, argv, "h", options, &index)) != -1;) {
                if (option == 'h' || option == 'V')
                        return print(option == 'h' ? usage : "pmud " PMUD_VERSION "\n");
                if (optarg && !*optarg) {
                        log_error("--%s needs %s", options[index].name,
                                  option == 'i' ? "an id" : "a path");
                        return usage_error();
                }
                if (!arguments_take(&arguments, option))
                        return usage_error();
        }

        arguments.explain.names = argv + optind;
        if (!arguments_agree(&arguments))
                return usage_error();

        heap_tune();
        return run(&arguments);
}
