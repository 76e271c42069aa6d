/* The checks that count nothing. */
#pragma once

#include "client/pmuctl/doctor/findings.h"
#include "proto/error.h"

/* Rights, limits and the store, from the answers of pmu.properties and pmu.status. */
void surroundings_check(const struct rpc_properties *properties, const struct rpc_status *status,
                        struct findings *report);

/* What can be told when the daemon could not be asked, for that reason. */
void surroundings_check_alone(const struct error *reason, struct findings *report);
