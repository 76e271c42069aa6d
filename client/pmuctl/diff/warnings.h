#pragma once

#include "client/pmuctl/base/field.h"

/* Lists under `warnings` whatever makes the two sides of a comparison less than comparable. */
void warnings_add(struct json_object *comparison);
