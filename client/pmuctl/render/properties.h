#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* Takes the answer of pmu.properties. */
void properties_print(FILE *out, const struct rpc_properties *properties);
