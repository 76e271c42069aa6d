#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* A table of sessions that run or wait. */
void holders_print(FILE *out, JSON_ARRAY(struct rpc_holder) holders);
