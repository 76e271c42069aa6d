/*
 * The members of JSON objects. A reader takes a NULL object, and treats a member that is absent,
 * null or of another type alike, so that a newer daemon's answers never crash an older pmuctl.
 */
#pragma once

#include <json.h>

#include "proto/util.h"

DEFINE_CLEANUP(struct json_object, json_object_put)
#define CLEANUP_JSON CLEANUP(json_object_put)

/* NULL if it is absent or null. Still the object's. */
struct json_object *field(const struct json_object *object, const char *key);

/* These give NULL, 0, NAN and false for what is missing. Check field() before showing a count. */
const char *field_text(const struct json_object *object, const char *key);
uint64_t field_number(const struct json_object *object, const char *key);
double field_real(const struct json_object *object, const char *key);
bool field_flag(const struct json_object *object, const char *key);

bool field_is(const struct json_object *object, const char *key, const char *text);

/* For a member that is an array. Past its end an item is NULL. */
size_t field_length(const struct json_object *object, const char *key);
struct json_object *field_item(const struct json_object *object, const char *key, size_t index);

#define FIELD_FOREACH(item, object, key)                                                           \
        for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)               \
                for (struct json_object * item; ((item) = field_item(object, key, item##_index));  \
                     item##_index++)

struct json_object *object_new(void);

/* Takes the value. NULL is null. */
void field_set(struct json_object *object, const char *key, struct json_object *value);
/* NULL leaves the object alone. */
void field_set_text(struct json_object *object, const char *key, const char *text);
void field_set_number(struct json_object *object, const char *key, uint64_t number);
/* What is not finite becomes null. */
void field_set_real(struct json_object *object, const char *key, double real);
void field_set_flag(struct json_object *object, const char *key, bool flag);

/* These give the member, which they first create if it is not an array or an object. */
struct json_object *field_array(struct json_object *object, const char *key);
struct json_object *field_object(struct json_object *object, const char *key);

/* Takes the item. */
void field_append(struct json_object *object, const char *key, struct json_object *item);

/* On one line. It lasts until the value changes or is freed. */
const char *object_text(struct json_object *value);
