/* What is remembered of sessions, beside their counts. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* Takes the answer of session.list. */
void sessions_print(FILE *out, const struct json_object *list);

/* These take the answer of session.get, and begin with an empty line. */
void provenance_print(FILE *out, const struct json_object *detail);
/* Nothing for a session with a single run. */
void runs_print(FILE *out, const struct json_object *detail);

/* Takes the answer of session.stage. */
void plan_print(FILE *out, const struct json_object *staged);
