/*
 * Writes JSON straight into a buffer, on one line. Whatever it is given, what it writes is valid:
 * bytes that are not UTF-8 become U+FFFD, NaN and infinity become null, and the locale is ignored.
 *
 * Every call takes the key of its value, which is NULL in an array and at the top. A failure
 * sticks in the buffer.
 */
#pragma once

#include "proto/buffer.h"

/* Set out, and zero the rest. */
struct json_writer {
        struct buffer *out;
        /* The buffer fails rather than grow much past this. 0: no limit. */
        size_t max_size;
        bool needs_comma;
};

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

/* Writes an array of n objects, and runs its body inside each. The body must not break out. */
#define JSON_OBJECTS_FOREACH(index, json, key, n)                                                  \
        for (size_t index = 0; json_next_object(json, key, index, n); index++)
bool json_next_object(struct json_writer *json, const char *key, size_t index, size_t n);

void json_put_null(struct json_writer *json, const char *key);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_u64(struct json_writer *json, const char *key, uint64_t value);
/* Null unless known. */
void json_put_u64_if(struct json_writer *json, const char *key, bool known, uint64_t value);
void json_put_i64(struct json_writer *json, const char *key, int64_t value);
/* Reads back as the same double. */
void json_put_double(struct json_writer *json, const char *key, double value);
/* Null for NULL. */
void json_put_string(struct json_writer *json, const char *key, const char *text);
/* Nothing at all for NULL. */
void json_put_optional(struct json_writer *json, const char *key, const char *text);
void json_put_text(struct json_writer *json, const char *key, const char *text, size_t size);
/* A string such as "0x1c2". */
void json_put_hex(struct json_writer *json, const char *key, uint64_t value);
/* RFC 3339, or null for 0. */
void json_put_time(struct json_writer *json, const char *key, int64_t time_us);
/* A value that is valid JSON already. Whitespace between its tokens is left out. */
void json_put_json(struct json_writer *json, const char *key, const char *text);
