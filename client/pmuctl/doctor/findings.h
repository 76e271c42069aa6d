/* What the doctor has found. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

struct finding {
        struct {
                struct json_text *check, *status, *finding, *remedy;
        } keys;
};

/* A count of work whose size is known. */
struct known_answer {
        struct {
                struct json_text *event, *quality;
                struct json_integer *expected, *count;
        } keys;
};

struct findings {
        struct {
                JSON_ARRAY(struct finding) checks;
                JSON_ARRAY(struct known_answer) known_answers;
                struct json_text *pmu;
                struct json_flag *ok;
        } keys;
};

enum severity {
        SEVERITY_OK,
        /* pmud works, but something is missing or may soon be. */
        SEVERITY_WARNING,
        SEVERITY_FAILED,
};

/* remedy is whole sentences, or NULL or empty. */
void finding_add(struct findings *report, const char *check, enum severity severity,
                 const char *remedy, const char *format, ...) PRINTF_LIKE(5, 6);

size_t findings_count_failed(const struct findings *report);
void findings_print(FILE *out, const struct findings *report);
