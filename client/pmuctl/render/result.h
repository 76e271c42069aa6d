/* The protocol's result, as tables. But for the heading, each part begins with an empty line. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/render/counts.h"

/* All the parts. subject says what was measured, and may be NULL. */
void result_print(FILE *out, const struct rpc_result *result, const char *subject, bool per_cpu);

void result_print_heading(FILE *out, const struct rpc_result *result, const char *subject);
void result_print_totals(FILE *out, union span span);
void result_print_cpus(FILE *out, union span span);
void result_print_threads(FILE *out, union span span);
void result_print_gaps(FILE *out, const struct rpc_result *result);
