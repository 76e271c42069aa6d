#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

void comparison_print(FILE *out, const struct json_object *comparison, size_t max_symbols);
