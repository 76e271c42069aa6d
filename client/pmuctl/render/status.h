#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* Takes the answer of pmu.status. */
void status_print(FILE *out, const struct rpc_status *status);
