/*
 * Where the values of a JSON text lie. It copies and allocates nothing for each, and so reads a
 * page many times faster than json-c. It is for the daemon's answers, and checks only their shape.
 */
#pragma once

#include "proto/buffer.h"

/* Those inside an array or an object come straight after it. */
struct value {
        /* As they stand in the text. A key is without its quotes, and empty in an array. */
        const char *key;
        const char *text;
        uint32_t key_size;
        uint32_t size;
        /* Itself, and all that are inside it at any depth. */
        uint32_t n_values;
};

/* Starts zeroed, and may be used again. */
struct json_index {
        struct value *values;
        size_t n_values;
        size_t capacity;
};

void json_index_clear(struct json_index *index);
DEFINE_CLEAR(struct json_index, json_index_clear)

/* The outermost value, which lasts as long as the text and the index. NULL for a bad text. */
const struct value *json_index_read(struct json_index *index, const char *text);

/* These take NULL, and give NULL or 0 for what is absent, null or of another type. */
const struct value *value_member(const struct value *object, const char *key);
/* With the key checked, as in field.h. */
#define value_field(object, type, key) value_member(object, KEY_OF(type, key))
uint64_t value_number(const struct value *value);
double value_real(const struct value *value);

static inline bool value_is_null(const struct value *value)
{
        return !value || value->text[0] == 'n';
}

static inline bool value_is_string(const struct value *value)
{
        return value && value->text[0] == '"';
}

/* The first item with previous NULL, and NULL after the last. An item may be null. */
static inline const struct value *value_next_item(const struct value *array,
                                                  const struct value *previous)
{
        if (!array || array->text[0] != '[')
                return NULL;

        const struct value *next = previous ? previous + previous->n_values : array + 1;
        return next < array + array->n_values ? next : NULL;
}

/* What a string says, or any other value's JSON. It replaces what the buffer held. */
const char *value_text(const struct value *value, struct buffer *buffer);
/* NULL for NULL. The caller puts it. */
void *value_parse(const struct value *value);
