/* The method pmu.status. */
#pragma once

#include "daemon/rpc/call.h"

int status_run(struct call *call, json_object *params, struct error *err);
