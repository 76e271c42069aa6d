/*
 * JSON objects whose keys the compiler checks. Every value is a struct json_object of json-c, but
 * is pointed to as a type that lists its keys. Those types are never dereferenced. The protocol's
 * are made from the schema (Result is struct rpc_result), and pmuctl's own have the same form:
 *
 *     struct finding { struct { struct json_text *check, *status; } keys; };
 *
 * So field_text(finding, status) compiles only if a finding has that key, and it is text.
 *
 * What arrives is not trusted to match. A reader takes NULL, and treats what is absent, null or of
 * another type alike, so that a newer daemon's answers never crash an older pmuctl.
 */
#pragma once

#include <json.h>

#include "client/pmuctl/base/memory.h"
#include "proto/error.h"

struct json_text;
struct json_integer;
struct json_real;
struct json_flag;
#define JSON_ARRAY(type) __typeof__(type * (*)[])

#include "client/pmuctl/rpc_types.h"

/* A parameter of such a union takes any of its members' types, and no other. */
#define ANY_OF __attribute__((transparent_union))

union ANY_OF json_number {
        const struct json_real *real;
        const struct json_integer *integer;
};

/* Values. */

/* These give NULL, 0, NAN and false for what is missing. Check for NULL before showing a count. */
const char *json_text(const struct json_text *value);
uint64_t json_number(const struct json_integer *value);
double json_real(union json_number value);
bool json_flag(const struct json_flag *value);

/* NULL, which stands for null, is what a NULL text and a real that is not finite become. */
struct json_text *json_new_text(const char *text);
struct json_integer *json_new_number(uint64_t number);
struct json_real *json_new_real(double real);
struct json_flag *json_new_flag(bool flag);
void *object_new(void);
void *array_new(void);
/* One that shares its members. Empty for what is no object. */
void *object_copy(const void *object);

/* For json-c's own functions. */
#define json_raw(value) ((struct json_object *)(value))
/* An object that extends another type, as that type. */
#define json_base(object) ((__typeof__((object)->base))(object))
#define json_ref(value) ((__typeof__(value))json_object_get(json_raw(value)))
void json_unref(void *value);
void json_unref_cleanup(void *pointer);
#define CLEANUP_JSON CLEANUP(json_unref)

/* On one line. It lasts until the value changes or is freed. */
const char *object_text(const void *value);

/* Arrays. Past the end an item is NULL. */

size_t json_length(const void *array);
void *untyped_item(const void *array, size_t index);
void untyped_append(void *array, void *item);

#define ITEM_TYPE(array) __typeof__((*(array))[0])
#define json_item(array, index) ((ITEM_TYPE(array))untyped_item(array, index))
/* These two take the item. */
#define json_append(array, item) untyped_append(array, (ITEM_TYPE(array)){ item })
void json_replace(void *array, size_t index, void *item);
#define JSON_FOREACH(item, array)                                                                  \
        for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)               \
                for (ITEM_TYPE(array) item; ((item) = json_item(array, item##_index));             \
                     item##_index++)

/* Objects whose keys are data, such as labels. They are plain struct json_object. */

void *map_get(const struct json_object *map, const char *key);
/* Takes the value. */
void map_set(struct json_object *map, const char *key, void *value);
/* Gives the member, which it first creates if it is not of that type: an array or an object. */
void *map_need(struct json_object *map, const char *key, enum json_type type);
/* Does nothing if `from` lacks the key. */
void map_copy(struct json_object *to, const struct json_object *from, const char *key);

/* Objects with a type. */

#define FIELD_TYPE(object, key) __typeof__((object)->keys.key)
/* The key as a string, if the type has it. */
#define KEY_OF(type, key) ((void)offsetof(type, keys.key), #key)

/* NULL if it is absent or null. Still the object's. */
#define field(object, key) ((FIELD_TYPE(object, key))map_get(json_raw(object), #key))
#define field_text(object, key) json_text(field(object, key))
#define field_number(object, key) json_number(field(object, key))
#define field_real(object, key) json_real(field(object, key))
#define field_flag(object, key) json_flag(field(object, key))
#define field_is(object, key, text) string_equal(field_text(object, key), text)
#define field_length(object, key)                                                                  \
        json_length((ITEM_TYPE(field(object, key))(*)[])field(object, key))
#define field_item(object, key, index) json_item(field(object, key), index)
#define FIELD_FOREACH(item, object, key) JSON_FOREACH(item, field(object, key))

/* Takes the value. NULL is null. */
#define field_set(object, key, value)                                                              \
        map_set(json_raw(object), #key, (FIELD_TYPE(object, key)){ value })
/* NULL leaves the object alone. */
#define field_set_text(object, key, text)                                                          \
        ({                                                                                         \
                struct json_text *text_ = json_new_text(text);                                     \
                if (text_)                                                                         \
                        field_set(object, key, text_);                                             \
        })
#define field_set_number(object, key, number) field_set(object, key, json_new_number(number))
#define field_set_real(object, key, real) field_set(object, key, json_new_real(real))
#define field_set_flag(object, key, flag) field_set(object, key, json_new_flag(flag))
#define field_copy(to, from, key)                                                                  \
        map_copy(json_raw(to), json_raw(from),                                                     \
                 ((void)sizeof((to)->keys.key == (from)->keys.key), #key))
#define field_remove(object, key)                                                                  \
        json_object_object_del(json_raw(object), KEY_OF(__typeof__(*(object)), key))

/* These create the member if need be. */
#define field_array(object, key)                                                                   \
        ((FIELD_TYPE(object, key))map_need(json_raw(object), #key, json_type_array))
#define field_object(object, key)                                                                  \
        ((FIELD_TYPE(object, key))map_need(json_raw(object), #key, json_type_object))
#define field_append(object, key, item) json_append(field_array(object, key), item)

/* Reads one object in strict JSON, after a byte order mark if there is one. "-" is stdin. */
int json_file_read(const char *path, void *ret, struct error *err);
