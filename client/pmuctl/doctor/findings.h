/* What the doctor has found, under `checks` of its report. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

enum severity {
        SEVERITY_OK,
        /* pmud works, but something is missing or may soon be. */
        SEVERITY_WARNING,
        SEVERITY_FAILED,
};

/* remedy is whole sentences, or NULL or empty. */
void finding_add(struct json_object *report, const char *check, enum severity severity,
                 const char *remedy, const char *format, ...) PRINTF_LIKE(5, 6);

size_t findings_count_failed(const struct json_object *report);
void findings_print(FILE *out, const struct json_object *report);
