/* The rows of session.profile as a table. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* by is the param that the profile was asked for with. */
void profile_print(FILE *out, const struct rpc_session_profile *profile, const char *by);
