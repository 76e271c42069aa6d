#pragma once

#include "client/pmuctl/base/cli.h"

/* cli_call() for commands that must outlast a daemon that hangs: -ETIMEDOUT at the deadline. */
int cli_call_until(struct cli *cli, const char *method, struct json_object *params,
                   uint64_t deadline_ns, struct json_object **ret, struct error *err);
