/* The rows of session.profile as a table. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* What pmuctl adds to the profile of one function. */
struct report_neighbours {
        struct {
                JSON_ARRAY(struct rpc_profile_row) callers, callees;
                struct json_integer *caller_count, *callee_count;
        } keys;
};

/* by is a list of keys, or NULL. */
bool keys_have(const char *by, const char *key);

/* by is the param that the profile was asked for with. */
void profile_print(FILE *out, const struct rpc_session_profile *profile, const char *by);
