#include "client/pmuctl/base/field.h"

#include <math.h>

#include "proto/json_document.h"
#include "proto/limits.h"

static struct json_object *if_type(const void *value, enum json_type type)
{
        return json_object_is_type(value, type) ? json_raw(value) : NULL;
}

const char *json_text(const struct json_text *value)
{
        return json_object_get_string(if_type(value, json_type_string));
}

uint64_t json_number(const struct json_integer *value)
{
        return json_object_get_uint64(if_type(value, json_type_int));
}

double json_real(union json_number value)
{
        struct json_object *number =
                if_type(value.real, json_type_double) ?: if_type(value.integer, json_type_int);

        return number ? json_object_get_double(number) : NAN;
}

bool json_flag(const struct json_flag *value)
{
        return json_object_get_boolean(if_type(value, json_type_boolean));
}

struct json_text *json_new_text(const char *text)
{
        return text ? (void *)allocated(json_object_new_string(text)) : NULL;
}

struct json_integer *json_new_number(uint64_t number)
{
        return (void *)allocated(json_object_new_uint64(number));
}

struct json_real *json_new_real(double real)
{
        return isfinite(real) ? (void *)allocated(json_object_new_double(real)) : NULL;
}

struct json_flag *json_new_flag(bool flag)
{
        return (void *)allocated(json_object_new_boolean(flag));
}

void *object_new(void)
{
        return allocated(json_object_new_object());
}

void *array_new(void)
{
        return allocated(json_object_new_array());
}

void *object_copy(const void *object)
{
        struct json_object *copy = object_new();

        if (if_type(object, json_type_object)) {
                json_object_object_foreach(object, key, value)
                        map_set(copy, key, json_ref(value));
        }
        return copy;
}

void json_unref(void *value)
{
        json_object_put(value);
}

void json_unref_cleanup(void *pointer)
{
        json_object_put(*(void **)pointer);
}

const char *object_text(const void *value)
{
        return allocated(
                json_object_to_json_string_ext(json_raw(value), JSON_C_TO_STRING_NOSLASHESCAPE));
}

size_t json_length(const void *array)
{
        return if_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

void *untyped_item(const void *array, size_t index)
{
        return if_type(array, json_type_array) ? json_object_array_get_idx(array, index) : NULL;
}

void untyped_append(void *array, void *item)
{
        if (json_object_array_add(array, item) < 0)
                exit_no_memory();
}

void json_replace(void *array, size_t index, void *item)
{
        if (json_object_array_put_idx(array, index, item) < 0)
                exit_no_memory();
}

void *map_get(const struct json_object *map, const char *key)
{
        return json_object_object_get(map, key);
}

void map_set(struct json_object *map, const char *key, void *value)
{
        if (!if_type(map, json_type_object))
                json_unref(value);
        else if (json_object_object_add(map, key, value) < 0)
                exit_no_memory();
}

void *map_need(struct json_object *map, const char *key, enum json_type type)
{
        if (!if_type(map_get(map, key), type))
                map_set(map, key, type == json_type_array ? array_new() : object_new());
        return map_get(map, key);
}

void map_copy(struct json_object *to, const struct json_object *from, const char *key)
{
        struct json_object *value;

        if (json_object_object_get_ex(from, key, &value))
                map_set(to, key, json_object_get(value));
}

int json_file_read(const char *path, void *ret, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer contents = { 0 };

        int r = string_equal(path, "-")
                        ? buffer_add_file(&contents, STDIN_FILENO, LIMIT_REQUEST_BYTES)
                        : buffer_add_path(&contents, path, 0, LIMIT_REQUEST_BYTES);
        if (r < 0)
                return error_set(err, ERROR_INVALID_PARAMS, "cannot read %s: %s", path,
                                 strerror(-r));
        return json_document_parse(ret, path, contents.data, contents.size, err);
}
