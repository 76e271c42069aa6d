/* The protocol's result, as tables. But for the heading, each part begins with an empty line. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* All the parts. subject says what was measured, and may be NULL. */
void result_print(FILE *out, const struct json_object *result, const char *subject, bool per_cpu);

void result_print_heading(FILE *out, const struct json_object *result, const char *subject);
/* These two take an interval or a mark too. */
void result_print_totals(FILE *out, const struct json_object *span);
void result_print_cpus(FILE *out, const struct json_object *span);
void result_print_threads(FILE *out, const struct json_object *result);
void result_print_gaps(FILE *out, const struct json_object *result);

/* The length of a result, an interval or a mark. */
uint64_t span_ns(const struct json_object *span);
