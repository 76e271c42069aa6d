#include <inttypes.h>

#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/doctor/counting.h"
#include "client/pmuctl/doctor/findings.h"
#include "client/pmuctl/doctor/surroundings.h"
#include "client/pmuctl/doctor/trial.h"
#include "client/pmuctl/text/format.h"

static void examine(struct cli *cli, struct findings *report)
{
        CLEANUP_JSON struct rpc_properties *properties = NULL;
        CLEANUP_JSON struct rpc_status *status = NULL;
        struct error err = { 0 };

        int r = cli_call_until(cli, RPC(pmu.properties, NULL, &properties),
                               monotonic_ns() + DOCTOR_PATIENCE_NS, &err);
        if (r == 0)
                r = cli_call_until(cli, RPC(pmu.status, NULL, &status),
                                   monotonic_ns() + DOCTOR_PATIENCE_NS, &err);
        if (r < 0) {
                surroundings_check_alone(&err, report);
                return;
        }

        finding_add(report, "daemon", SEVERITY_OK, NULL, "pmud (pid %" PRIu64 ") answers at %s",
                    field_number(status, pid), cli_socket(cli));
        surroundings_check(properties, status, report);
        counting_check(cli, properties, status, report);
}

static int doctor_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        CLEANUP_JSON struct findings *report = object_new();

        examine(cli, report);

        size_t n_failed = findings_count_failed(report);
        field_set_flag(report, ok, n_failed == 0);
        cli_print(cli, report, findings_print);
        if (n_failed > 0)
                return error_set(err, ERROR_BAD_STATE, "%zu check%s failed", n_failed,
                                 plural(n_failed));
        return 0;
}

const struct command doctor_command = {
        .name = "doctor",
        .description =
                "Counts work whose answer is known, and says whether the PMU is working, absent,\n"
                "busy or lying. It also checks the daemon, your rights, limits and the store, and\n"
                "gives a remedy for what it finds. A warning leaves the exit status 0.\n",
        .examples = "  pmuctl doctor\n"
                    "  pmuctl doctor --json | jq -e '.pmu == \"working\"'\n",
        .run = doctor_run,
};
