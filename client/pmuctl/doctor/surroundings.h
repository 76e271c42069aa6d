/* The checks that count nothing. */
#pragma once

#include "client/pmuctl/base/field.h"
#include "proto/error.h"

/* Rights, limits and the store, from the answers of pmu.properties and pmu.status. */
void surroundings_check(const struct json_object *properties, const struct json_object *status,
                        struct json_object *report);

/* What can be told when the daemon could not be asked, for that reason. */
void surroundings_check_alone(const struct error *reason, struct json_object *report);
