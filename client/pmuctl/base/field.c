#include "client/pmuctl/base/field.h"

#include <math.h>

#include "client/pmuctl/base/memory.h"

struct json_object *field(const struct json_object *object, const char *key)
{
        return json_object_object_get(object, key);
}

static struct json_object *field_of_type(const struct json_object *object, const char *key,
                                         enum json_type type)
{
        struct json_object *member = field(object, key);

        return json_object_is_type(member, type) ? member : NULL;
}

const char *field_text(const struct json_object *object, const char *key)
{
        return json_object_get_string(field_of_type(object, key, json_type_string));
}

uint64_t field_number(const struct json_object *object, const char *key)
{
        return json_object_get_uint64(field_of_type(object, key, json_type_int));
}

double field_real(const struct json_object *object, const char *key)
{
        struct json_object *member = field(object, key);
        enum json_type type = json_object_get_type(member);

        return type == json_type_double || type == json_type_int ? json_object_get_double(member)
                                                                 : NAN;
}

bool field_flag(const struct json_object *object, const char *key)
{
        return json_object_get_boolean(field_of_type(object, key, json_type_boolean));
}

bool field_is(const struct json_object *object, const char *key, const char *text)
{
        return string_equal(field_text(object, key), text);
}

size_t field_length(const struct json_object *object, const char *key)
{
        struct json_object *array = field_of_type(object, key, json_type_array);

        return array ? json_object_array_length(array) : 0;
}

struct json_object *field_item(const struct json_object *object, const char *key, size_t index)
{
        struct json_object *array = field_of_type(object, key, json_type_array);

        return array ? json_object_array_get_idx(array, index) : NULL;
}

struct json_object *object_new(void)
{
        return allocated(json_object_new_object());
}

void field_set(struct json_object *object, const char *key, struct json_object *value)
{
        if (json_object_object_add(object, key, value) < 0)
                exit_no_memory();
}

void field_set_text(struct json_object *object, const char *key, const char *text)
{
        if (text)
                field_set(object, key, allocated(json_object_new_string(text)));
}

void field_set_number(struct json_object *object, const char *key, uint64_t number)
{
        field_set(object, key, allocated(json_object_new_uint64(number)));
}

void field_set_real(struct json_object *object, const char *key, double real)
{
        field_set(object, key, isfinite(real) ? allocated(json_object_new_double(real)) : NULL);
}

void field_set_flag(struct json_object *object, const char *key, bool flag)
{
        field_set(object, key, allocated(json_object_new_boolean(flag)));
}

struct json_object *field_array(struct json_object *object, const char *key)
{
        if (!field_of_type(object, key, json_type_array))
                field_set(object, key, allocated(json_object_new_array()));
        return field(object, key);
}

struct json_object *field_object(struct json_object *object, const char *key)
{
        if (!field_of_type(object, key, json_type_object))
                field_set(object, key, object_new());
        return field(object, key);
}

void field_append(struct json_object *object, const char *key, struct json_object *item)
{
        if (json_object_array_add(field_array(object, key), item) < 0)
                exit_no_memory();
}

const char *object_text(struct json_object *value)
{
        return allocated(json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
}
