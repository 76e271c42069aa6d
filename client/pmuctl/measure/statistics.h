#pragma once

#include "client/pmuctl/base/field.h"

/*
 * Summarizes the results under `runs` as `statistics`: `elapsed_ns`, `events` and `metrics`. Each
 * summary has `mean`, `stddev` (of the sample), `min` and `max` over the `runs` in which the value
 * is known, and events and metrics have the worst `quality` of any run.
 */
void statistics_add(struct json_object *result);
