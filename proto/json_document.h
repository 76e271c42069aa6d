/* JSON that people write, read as strictly as a request. */
#pragma once

#include <json.h>

#include "proto/error.h"

/* One object, after a byte order mark or not. Errors begin with origin, and the line if known. */
int json_document_parse(json_object **ret, const char *origin, const char *text, size_t size,
                        struct error *err);

/* n_values is what the framer counted. json-c silently keeps only the last of equal keys. */
bool json_lost_a_key(json_object *value, size_t n_values);
