/* Marks and regions: their counts, and their counts for each unit of work. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* These take the answer of session.get. Each table begins with an empty line. */
void marks_print(FILE *out, const struct rpc_session_detail *detail);
void regions_print(FILE *out, const struct rpc_session_detail *detail);
