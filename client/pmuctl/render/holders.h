#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* A table of the sessions under key, which run or wait. */
void holders_print(FILE *out, const struct json_object *object, const char *key);
