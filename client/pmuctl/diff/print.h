#pragma once

#include <stdio.h>

#include "client/pmuctl/diff/quantities.h"

void comparison_print(FILE *out, const struct comparison *comparison, size_t max_symbols);
