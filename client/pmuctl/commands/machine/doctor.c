#include "client/pmuctl/doctor/doctor.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/text/format.h"

#define PATIENCE_NS (5 * NS_PER_S)

static const struct option_spec doctor_specs[] = {
        { 0, "report", "FILE", option_text, 0, "save the PMUs and the counts for a bug report" },
        { 0 },
};

/* Gives the machine's properties, or NULL if pmud does not answer. */
static struct rpc_properties *examine(struct cli *cli, struct findings *report)
{
        CLEANUP_JSON struct rpc_properties *properties = NULL;
        CLEANUP_JSON struct rpc_status *status = NULL;
        struct error err = { 0 };

        cli->patience_ns = PATIENCE_NS;
        int r = cli_call(cli, RPC(pmu.properties, NULL, &properties), &err);
        if (r == 0)
                r = cli_call(cli, RPC(pmu.status, NULL, &status), &err);
        if (r < 0) {
                surroundings_check_alone(&err, report);
                return NULL;
        }

        finding_add(report, "daemon", SEVERITY_OK, NULL, "pmud (pid %" PRIu64 ") answers at %s",
                    field_number(status, pid), cli_socket(cli));
        surroundings_check(properties, status, report);
        counting_check(cli, properties, status, report);
        return steal(properties);
}

static int doctor_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const char *path = *(const char *const *)values;

        if (string_equal(path, "-"))
                return error_set(err, ERROR_USAGE,
                                 "--report needs a file: the findings go to stdout");

        CLEANUP_JSON struct findings *report = object_new();
        CLEANUP_JSON struct rpc_properties *properties = examine(cli, report);

        size_t n_failed = findings_count_failed(report);
        field_set_flag(report, ok, n_failed == 0);
        cli_print(cli, report, findings_print);
        if (path && !properties)
                return error_set(err, ERROR_BAD_STATE,
                                 "no report was saved, as pmud does not answer");

        int r = path ? report_save(path, properties, report, err) : 0;
        if (r == 0 && n_failed > 0)
                return error_set(err, ERROR_BAD_STATE, "%zu check%s failed", n_failed,
                                 plural(n_failed));
        return r;
}

const struct command doctor_command = {
        .name = "doctor",
        .description =
                "Counts work whose answer is known, and says whether the PMU is working, absent,\n"
                "busy or lying. It also checks the daemon, your rights, limits and the store, and\n"
                "gives a remedy for what it finds. A warning leaves the exit status 0.\n",
        .examples = "  pmuctl doctor\n"
                    "  pmuctl doctor --report machine.json\n"
                    "  pmuctl doctor --json | jq -e '.pmu == \"working\"'\n",
        .options_size = sizeof(const char *),
        .groups = { { doctor_specs } },
        .run = doctor_run,
};
