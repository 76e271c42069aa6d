#include "proto/json_writer.h"

#include <math.h>

#include "proto/text.h"
#include "proto/timestamp.h"

enum {
        /* "\u001f" */
        MAX_ESCAPE_BYTES = 6,
        MAX_NUMBER_BYTES = 40,
};

static bool is_plain(char c)
{
        return (uint8_t)c >= ' ' && (uint8_t)c < 0x7f && c != '"' && c != '\\';
}

static char *append_escape(char *end, uint32_t point)
{
        if (point == '"' || point == '\\' || point == '\n' || point == '\t') {
                *end++ = '\\';
                *end++ = point == '\n' ? 'n' : point == '\t' ? 't' : (char)point;
                return end;
        }
        return end + sprintf(end, "\\u%04" PRIx32, point);
}

static char *append_string(char *end, const char *text, size_t size)
{
        *end++ = '"';
        for (const char *stop = text + size; text < stop;) {
                if (is_plain(*text)) {
                        *end++ = *text++;
                        continue;
                }

                uint32_t point = 0xfffd;
                size_t length = utf8_decode(text, (size_t)(stop - text), &point);

                /* Terminals obey the C1 controls, and some readers end a line at U+2028. */
                if (length == 0 || point < 0xa0 || point == 0x2028 || point == 0x2029)
                        end = append_escape(end, point);
                else
                        end = mempcpy(end, text, length);
                text += MAX(length, 1);
        }
        *end++ = '"';
        return end;
}

static size_t string_room(size_t size)
{
        return size * MAX_ESCAPE_BYTES + strlen("\"\"");
}

/* Writes what goes before a value, and gives room for it. NULL once the buffer has failed. */
static char *value_begin(struct json_writer *json, const char *key, size_t room)
{
        size_t key_size = key ? strlen(key) : 0;

        if (json->max_size > 0 && json->out->size > json->max_size)
                json->out->failed = true;

        char *end = buffer_reserve(json->out, strlen(",:") + string_room(key_size) + room);
        if (!end)
                return NULL;

        if (json->needs_comma)
                *end++ = ',';
        if (key) {
                end = append_string(end, key, key_size);
                *end++ = ':';
        }
        return end;
}

static void value_end(struct json_writer *json, const char *end)
{
        buffer_resize(json->out, (size_t)(end - json->out->data));
        json->needs_comma = true;
}

static void put_token(struct json_writer *json, const char *key, const char *token, size_t size)
{
        char *end = value_begin(json, key, size);

        if (end)
                value_end(json, mempcpy(end, token, size));
}

void json_begin_object(struct json_writer *json, const char *key)
{
        put_token(json, key, "{", 1);
        json->needs_comma = false;
}

void json_end_object(struct json_writer *json)
{
        buffer_add(json->out, "}", 1);
        json->needs_comma = true;
}

void json_begin_array(struct json_writer *json, const char *key)
{
        put_token(json, key, "[", 1);
        json->needs_comma = false;
}

void json_end_array(struct json_writer *json)
{
        buffer_add(json->out, "]", 1);
        json->needs_comma = true;
}

bool json_next_object(struct json_writer *json, const char *key, size_t index, size_t n)
{
        if (index == 0)
                json_begin_array(json, key);
        else
                json_end_object(json);

        if (index < n)
                json_begin_object(json, NULL);
        else
                json_end_array(json);
        return index < n;
}

void json_put_null(struct json_writer *json, const char *key)
{
        put_token(json, key, "null", strlen("null"));
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
        const char *token = value ? "true" : "false";

        put_token(json, key, token, strlen(token));
}

static void put_integer(struct json_writer *json, const char *key, bool negative, uint64_t size)
{
        char digits[MAX_NUMBER_BYTES];
        size_t first = sizeof(digits);

        do {
                digits[--first] = (char)('0' + size % 10);
                size /= 10;
        } while (size > 0);
        if (negative)
                digits[--first] = '-';
        put_token(json, key, digits + first, sizeof(digits) - first);
}

void json_put_u64(struct json_writer *json, const char *key, uint64_t value)
{
        put_integer(json, key, false, value);
}

void json_put_u64_if(struct json_writer *json, const char *key, bool known, uint64_t value)
{
        if (known)
                json_put_u64(json, key, value);
        else
                json_put_null(json, key);
}

void json_put_i64(struct json_writer *json, const char *key, int64_t value)
{
        put_integer(json, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_fraction(struct json_writer *json, const char *key, double value)
{
        char text[MAX_NUMBER_BYTES];

        /* Fifteen digits keep 0.1 as it was typed; seventeen always read back. */
        snprintf(text, sizeof(text), "%.15g", value);
        if (strtod(text, NULL) != value)
                snprintf(text, sizeof(text), "%.17g", value);

        /* The locale's decimal point can be any bytes. */
        char *point = text + strspn(text, "-+e0123456789");
        if (*point) {
                const char *rest = point + strcspn(point, "0123456789");

                *point++ = '.';
                memmove(point, rest, strlen(rest) + 1);
        }
        put_token(json, key, text, strlen(text));
}

void json_put_double(struct json_writer *json, const char *key, double value)
{
        if (!isfinite(value))
                json_put_null(json, key);
        else if (value > -0x1p53 && value < 0x1p53 && value == (double)(int64_t)value)
                json_put_i64(json, key, (int64_t)value);
        else
                put_fraction(json, key, value);
}

void json_put_string(struct json_writer *json, const char *key, const char *text)
{
        if (text)
                json_put_text(json, key, text, strlen(text));
        else
                json_put_null(json, key);
}

void json_put_optional(struct json_writer *json, const char *key, const char *text)
{
        if (text)
                json_put_string(json, key, text);
}

void json_put_text(struct json_writer *json, const char *key, const char *text, size_t size)
{
        char *end = value_begin(json, key, string_room(size));

        if (end)
                value_end(json, append_string(end, text, size));
}

void json_put_hex(struct json_writer *json, const char *key, uint64_t value)
{
        char text[MAX_NUMBER_BYTES];

        put_token(json, key, text, (size_t)sprintf(text, "\"0x%" PRIx64 "\"", value));
}

void json_put_time(struct json_writer *json, const char *key, int64_t time_us)
{
        char text[TIMESTAMP_BYTES];

        json_put_string(json, key, time_us != 0 ? timestamp_format(text, time_us) : NULL);
}

void json_put_json(struct json_writer *json, const char *key, const char *text)
{
        char *end = value_begin(json, key, strlen(text));
        if (!end)
                return;

        for (bool quoted = false; *text; text++) {
                if (*text == '"')
                        quoted = !quoted;
                else if (*text == '\\' && text[1])
                        *end++ = *text++;
                if (quoted || (uint8_t)*text > ' ')
                        *end++ = *text;
        }
        value_end(json, end);
}
