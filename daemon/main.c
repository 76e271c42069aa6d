#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>

#include "daemon/base/log.h"
#include "daemon/config/check.h"
#include "daemon/config/settings.h"
#include "daemon/pmud.h"

enum {
        EXIT_USAGE = 2
};

static const char usage[] =
        "Usage: pmud [OPTION]...\n"
        "Own this machine's performance counters, and answer JSON-RPC on a Unix socket.\n"
        "It stays in the foreground. pmuctl(1) is its client.\n"
        "\n"
        "  --socket PATH     where to listen, unless systemd hands it a socket\n"
        "                    (" DEFAULT_SOCKET_PATH ")\n"
        "  --database PATH   where to keep results (" DEFAULT_DATABASE_PATH ")\n"
        "  --config PATH     its settings (" DEFAULT_CONFIG_PATH ", if that exists)\n"
        "  --check-config    check the settings, and exit\n"
        "  --help            print this, and exit\n"
        "  --version         print the version, and exit\n"
        "\n"
        "Example: pmud --socket /tmp/pmud.sock --database /tmp/pmud.db\n";

static const struct option options[] = {
        { "socket", required_argument, NULL, 's' },
        { "database", required_argument, NULL, 'd' },
        { "config", required_argument, NULL, 'c' },
        { "check-config", no_argument, NULL, 'C' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { 0 },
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

static int run(const struct paths *paths, bool only_check)
{
        struct error err = { 0 };

        fill_standard_descriptors();
        if ((only_check ? check_config(paths->config, &err) : pmud_serve(paths, &err)) >= 0)
                return only_check ? print("The configuration is valid.\n") : EXIT_SUCCESS;

        log_error("%s", err.message);
        if (err.hint[0])
                log_error("%s", err.hint);
        return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
        struct paths paths = { 0 };
        bool only_check = false;

        for (int option, index; (option = getopt_long(argc, argv, "h", options, &index)) != -1;) {
                if (optarg && !*optarg) {
                        log_error("--%s needs a path", options[index].name);
                        return usage_error();
                }

                switch (option) {
                case 's':
                        paths.socket = optarg;
                        break;
                case 'd':
                        paths.database = optarg;
                        break;
                case 'c':
                        paths.config = optarg;
                        break;
                case 'C':
                        only_check = true;
                        break;
                case 'h':
                        return print(usage);
                case 'V':
                        return print("pmud " PMUD_VERSION "\n");
                default:
                        return usage_error();
                }
        }

        if (optind < argc) {
                log_error("unexpected argument '%s'", argv[optind]);
                return usage_error();
        }

        /* Left to itself, glibc raises this at each large free, and then keeps what is freed. */
        mallopt(M_MMAP_THRESHOLD, 256 << 10);
        /* Each thread's arena keeps this much after a burst. */
        mallopt(M_TOP_PAD, 16 << 10);
        return run(&paths, only_check);
}
