/* The rows of session.profile, with `self_share` and `total_share` added, as a table. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

struct shares {
        struct {
                struct json_real *self_share, *total_share;
        } keys;
};

/* by is the param that the profile was asked for with. */
void profile_print(FILE *out, const struct rpc_session_profile *profile, const char *by);
