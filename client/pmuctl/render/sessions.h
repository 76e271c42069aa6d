/* What is remembered of sessions, beside their counts. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* Takes the answer of session.list. */
void sessions_print(FILE *out, const struct rpc_session_list *list);

/* These take the answer of session.get, and begin with an empty line. */
void provenance_print(FILE *out, const struct rpc_session_detail *detail);
/* Nothing for a session with a single run. */
void runs_print(FILE *out, const struct rpc_session_detail *detail);

/* Takes the answer of session.stage. */
void plan_print(FILE *out, const struct rpc_session_stage *staged);
