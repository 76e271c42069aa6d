/* Checks a JSON object against a table of fields. Once it has passed, reading it cannot fail. */
#pragma once

#include <json-c/json.h>

#include "daemon/model/config.h"
#include "proto/error.h"

DEFINE_CLEANUP(json_object, json_object_put)

/*
 * The path names the value in errors, as in "config.events[2]", and is empty for the params. An
 * object that is NULL is empty, and a member that is null is absent. What is inside an array or an
 * object is for the caller to check.
 */
int fields_check(const struct field *fields, json_object *object, const char *path,
                 struct error *err);
int field_check(const struct field *field, json_object *value, const char *path, struct error *err);
/* For a name that is not in the table, gives NULL and a hint. */
const struct field *field_find(const struct field *fields, const char *name, struct error *err);

/* These give NULL or the fallback for a field that is absent. */
json_object *field_get(json_object *object, const char *name);
const char *field_text(json_object *object, const char *name);
bool field_flag(json_object *object, const char *name, bool fallback);
uint64_t field_number(json_object *object, const char *name, uint64_t fallback);
int field_choice(const struct field *fields, json_object *object, const char *name, int fallback);
size_t field_length(json_object *object, const char *name);
json_object *field_item(json_object *object, const char *name, size_t index);
/* These two give 0. */
int64_t field_time_us(json_object *object, const char *name);
uint64_t field_cursor(json_object *object, const char *name);
/* Appends them, in the order of their keys. */
int field_labels(json_object *object, const char *name, struct label **labels, size_t *n_labels);
