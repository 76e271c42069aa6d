/* The answers of the pmu.* methods. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

void properties_print(FILE *out, const struct json_object *properties);
void status_print(FILE *out, const struct json_object *status);
/* Takes an object with `events`, `metrics` and `bundles`. */
void catalog_print(FILE *out, const struct json_object *catalog);
