#pragma once

#include "client/pmuctl/base/field.h"
#include "proto/error.h"

/* Reads one object in strict JSON, after a byte order mark if there is one. "-" is stdin. */
int json_file_read(const char *path, void *ret, struct error *err);
