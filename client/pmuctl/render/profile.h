/* The rows of session.profile, with `self_share` and `total_share` added, as a table. */
#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

/* by is the param that the profile was asked for with. */
void profile_print(FILE *out, const struct json_object *profile, const char *by);
