#pragma once

#include <stdio.h>

#include "client/pmuctl/measure/statistics.h"

/* Means and spreads. */
void repeats_print(FILE *out, const struct repeated *repeated, const char *subject, bool per_cpu);
