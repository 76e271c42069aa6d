/* How the library makes a struct pmud_error. Everywhere, a NULL `error` means "not wanted". */
#pragma once

#include "client/lib/pmud.h"
#include "proto/error.h"

DEFINE_CLEANUP(struct pmud_error, pmud_error_free)

/* The kind follows from code, a negative errno, as pmud.h lists them. hint may be NULL. */
void failure_format(struct pmud_error **error, int code, const char *hint, const char *format, ...)
        PRINTF_LIKE(4, 5);

/* Both give the code. They are macros so that static analysis sees that. */
#define failure_set(error, code, hint, ...) (failure_format(error, code, hint, __VA_ARGS__), code)
#define failure_no_memory(error) failure_set(error, -ENOMEM, NULL, "out of memory")

/* From the JSON text of a reply's `error`. Gives the errno of its kind. */
int failure_from_json(struct pmud_error **error, const char *json);

/* Gives the original's errno. */
int failure_copy(struct pmud_error **error, const struct pmud_error *original);
