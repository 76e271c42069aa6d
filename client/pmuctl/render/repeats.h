#pragma once

#include <stdio.h>

#include "client/pmuctl/measure/statistics.h"

/* Means and spreads. */
void repeats_print(FILE *out, const struct repeated *repeated, const char *subject, bool per_cpu);
void repeats_print_heading(FILE *out, const struct repeated *repeated, const char *subject);

/* Its `from_runs`: "1,3" if each gave it, or "1+2" if they did together. Empty without any. */
char *summary_describe_runs(const struct summary *summary);
