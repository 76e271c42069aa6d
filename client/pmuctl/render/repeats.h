#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* Means and spreads, from a result to which statistics_add() has added its fields. */
void repeats_print(FILE *out, const struct json_object *result, const char *subject, bool per_cpu);
