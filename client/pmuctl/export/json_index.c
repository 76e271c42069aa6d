#include "client/pmuctl/export/json_index.h"

#include "client/pmuctl/base/field.h"
#include "proto/framer.h"

enum {
        MAX_DEPTH = JSON_TOKENER_DEFAULT_DEPTH,
        MIN_CAPACITY = 256,
};

void json_index_clear(struct json_index *index)
{
        free(index->values);
        *index = (struct json_index){ 0 };
}

static const char *skip_spaces(const char *text)
{
        while (*text == ' ' || *text == '\t' || *text == '\r' || *text == '\n')
                text++;
        return text;
}

/* These give the end of what begins at text, or NULL. */

static const char *skip_word(const char *text)
{
        const char *end = text;

        while (*end > ' ' && *end != ',' && *end != '}' && *end != ']')
                end++;
        return end > text ? end : NULL;
}

static const char *read_value(struct json_index *index, const char *text, bool has_key,
                              size_t depth);

static const char *read_inside(struct json_index *index, const char *text, size_t depth)
{
        bool is_object = *text == '{';
        char closer = is_object ? '}' : ']';

        if (depth == MAX_DEPTH)
                return NULL;
        if (*skip_spaces(text + 1) == closer)
                return skip_spaces(text + 1) + 1;

        do {
                text = read_value(index, skip_spaces(text + 1), is_object, depth + 1);
                if (!text)
                        return NULL;
                text = skip_spaces(text);
        } while (*text == ',');
        return *text == closer ? text + 1 : NULL;
}

static const char *read_value(struct json_index *index, const char *text, bool has_key,
                              size_t depth)
{
        const char *key = text + has_key, *key_end = key;

        if (has_key) {
                text = framer_skip_string(text);
                if (!text || *skip_spaces(text) != ':')
                        return NULL;
                key_end = text - 1;
                text = skip_spaces(skip_spaces(text) + 1);
        }

        size_t at = index->n_values++;
        if (at == index->capacity) {
                index->capacity = MAX(2 * at, MIN_CAPACITY);
                index->values = allocated(
                        reallocarray(index->values, index->capacity, sizeof(struct value)));
        }

        const char *end = *text == '"'                   ? framer_skip_string(text)
                          : *text == '{' || *text == '[' ? read_inside(index, text, depth)
                                                         : skip_word(text);
        if (end)
                index->values[at] = (struct value){
                        .key = key,
                        .text = text,
                        .key_size = (uint32_t)(key_end - key),
                        .size = (uint32_t)(end - text),
                        .n_values = (uint32_t)(index->n_values - at),
                };
        return end;
}

const struct value *json_index_read(struct json_index *index, const char *text)
{
        index->n_values = 0;

        const char *end = read_value(index, skip_spaces(text), false, 0);
        return end && !*skip_spaces(end) ? index->values : NULL;
}

const struct value *value_member(const struct value *object, const char *key)
{
        size_t size = strlen(key);

        if (!object || object->text[0] != '{')
                return NULL;
        for (const struct value *at = object + 1; at < object + object->n_values;
             at += at->n_values)
                if (at->key_size == size && at->key[0] == key[0] && memcmp(at->key, key, size) == 0)
                        return value_is_null(at) ? NULL : at;
        return NULL;
}

uint64_t value_number(const struct value *value)
{
        uint64_t number = 0;

        for (size_t i = 0; value && value->text[i] >= '0' && value->text[i] <= '9'; i++)
                number = number * 10 + (uint64_t)(value->text[i] - '0');
        return number;
}

double value_real(const struct value *value)
{
        return value ? strtod(value->text, NULL) : 0;
}

void *value_parse(const struct value *value)
{
        if (!value)
                return NULL;

        CLEANUP(free) char *text = allocated(strndup(value->text, value->size));
        return json_tokener_parse(text);
}

const char *value_text(const struct value *value, struct buffer *buffer)
{
        buffer_resize(buffer, 0);
        if (!value_is_string(value)) {
                buffer_add(buffer, value->text, value->size);
        } else if (!memchr(value->text, '\\', value->size)) {
                buffer_add(buffer, value->text + 1, value->size - 2);
        } else {
                CLEANUP_JSON struct json_object *string = value_parse(value);

                buffer_add_text(buffer, json_object_get_string(string) ?: "");
        }
        return allocated(buffer->failed ? NULL : buffer->data);
}
