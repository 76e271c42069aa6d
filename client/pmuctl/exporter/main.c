/* A program of its own, so that only it loads libevent. */
#include "client/pmuctl/base/command.h"
#include "client/pmuctl/exporter/exporter.h"

struct exporter_options {
        const char *address;
        bool once;
        bool profiles;
        uint64_t max_cgroup_series;
};

#define AT(member) offsetof(struct exporter_options, member)

static const struct option_spec exporter_specs[] = {
        { 0, "listen", "ADDRESS", option_text, AT(address),
          "[HOST:]PORT to serve on (" DEFAULT_LISTEN_ADDRESS ")" },
        { 0, "once", NULL, option_flag, AT(once), "print the page instead, and exit" },
        { 0, "profiles", NULL, option_flag, AT(profiles),
          "also serve stacks, at /debug/pprof/profile" },
        { 0, "max-cgroup-series", "N", option_positive, AT(max_cgroup_series),
          "for each session with cgroups (5000)" },
        { 0 },
};

static int print_page(struct collector *collector, struct error *err)
{
        CLEANUP(free) char *page = NULL;

        int r = collector_collect(collector, &page, err);
        fputs(page, cli_output(collector->cli));
        return r;
}

static int exporter_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct exporter_options *options = values;
        struct collector collector = { cli,
                                       options->max_cgroup_series ?: DEFAULT_MAX_CGROUP_SERIES };

        if (cli->json) {
                error_hint(
                        err,
                        "'pmuctl status --json' and 'pmuctl read --json' have the same numbers.");
                return error_set(err, ERROR_USAGE, "the exporter writes only Prometheus's format");
        }
        if (cli->private)
                return error_set(err, ERROR_USAGE, "a private pmud has no always-on sessions");
        if (options->once && (options->address || options->profiles))
                return error_set(err, ERROR_USAGE, "--once and --%s exclude each other",
                                 options->address ? "listen" : "profiles");
        if (!options->once && cli->output_path)
                return error_set(err, ERROR_USAGE, "-o needs --once");

        int r = options->once ? print_page(&collector, err)
                              : server_run(&collector, options->address ?: DEFAULT_LISTEN_ADDRESS,
                                           options->profiles, err);
        collector_clear(&collector);
        return r;
}

static const struct command exporter_command = {
        .name = "exporter",
        .description =
                "Serves /metrics to Prometheus: each CPU's counts in the always-on sessions of\n"
                "pmud.conf, and pmud's health. It must run as an operator. It has no passwords\n"
                "and no TLS, and listens on loopback unless it is given a host.\n",
        .examples = "  systemctl enable --now pmud-exporter\n"
                    "  pmuctl exporter --listen 0.0.0.0:9731\n"
                    "  pmuctl exporter --once | promtool check metrics\n",
        .options_size = sizeof(struct exporter_options),
        .groups = { { exporter_specs } },
        .run = exporter_run,
};

int main(int argc, char **argv)
{
        return command_main(&exporter_command, argv);
}
