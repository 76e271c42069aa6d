#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/doctor/findings.h"

/*
 * Holds the counts of known work against what they must be. Adds the findings `software` and `pmu`,
 * and sets `pmu` to working, absent, busy, lying or unknown. The two answers are the daemon's.
 */
void counting_check(struct cli *cli, const struct rpc_properties *properties,
                    const struct rpc_status *status, struct findings *report);
