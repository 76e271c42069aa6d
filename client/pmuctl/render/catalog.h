#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* Takes an object with `events`, `metrics` and `bundles`. */
void catalog_print(FILE *out, const struct json_object *catalog);
