#include "daemon/config/fields.h"

#include "proto/text.h"
#include "proto/timestamp.h"

enum {
        MAX_PATH_BYTES = 128,
        MAX_PHRASE_BYTES = 256,
};

static const char *value_text(json_object *value)
{
        return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static bool value_number(json_object *value, uint64_t *ret)
{
        /* Some languages write 1000 as 1000.0 or 1e3. */
        if (json_object_is_type(value, json_type_double)) {
                double number = json_object_get_double(value);

                *ret = number >= 0 && number < 0x1p53 ? (uint64_t)number : 0;
                return (double)*ret == number;
        }

        if (!json_object_is_type(value, json_type_int) || json_object_get_int64(value) < 0)
                return false;
        *ret = json_object_get_uint64(value);
        return true;
}

static bool is_text(json_object *value, uint64_t min, uint64_t max)
{
        return value_text(value) && (uint64_t)json_object_get_string_len(value) >= min &&
               (uint64_t)json_object_get_string_len(value) <= max;
}

static bool is_labels(json_object *value)
{
        if (!json_object_is_type(value, json_type_object) ||
            json_object_object_length(value) > LIMIT_LABELS)
                return false;

        json_object_object_foreach(value, key, text)
                if (!*key || strlen(key) > LIMIT_NAME_BYTES ||
                    !is_text(text, 0, LIMIT_LABEL_VALUE_BYTES))
                        return false;
        return true;
}

static bool is_cpus(const char *text)
{
        struct cpuset cpus;

        return string_equal(text, "all") ||
               (cpuset_parse(&cpus, text) == 0 && cpuset_count(&cpus) > 0);
}

static bool fits(const struct field *field, json_object *value)
{
        const char *text = value_text(value);
        uint64_t number;
        int64_t time_us;

        switch (field->type) {
        case FIELD_FLAG:
                return json_object_is_type(value, json_type_boolean);
        case FIELD_NUMBER:
                return value_number(value, &number) && number >= field->min && number <= field->max;
        case FIELD_REAL:
                return json_object_is_type(value, json_type_double) ||
                       json_object_is_type(value, json_type_int);
        case FIELD_TEXT:
                return is_text(value, field->min, field->max);
        case FIELD_CHOICE:
                return name_find(field->choices, field->max, text) >= 0;
        case FIELD_TIME:
                return text && timestamp_parse(text, &time_us) == 0;
        case FIELD_CPUS:
                return text && is_cpus(text);
        case FIELD_CURSOR:
                return text && number_parse(text, &number) == 0;
        case FIELD_SESSION:
                return is_text(value, 1, LIMIT_NAME_BYTES) ||
                       (value_number(value, &number) && number > 0);
        case FIELD_LABELS:
                return is_labels(value);
        case FIELD_ARRAY:
                return json_object_is_type(value, json_type_array) &&
                       json_object_array_length(value) <= field->max;
        case FIELD_OBJECT:
                return json_object_is_type(value, json_type_object);
        }
        return false;
}

static void add_expectation(struct buffer *text, const struct field *field)
{
        static const char *const phrases[] = {
                [FIELD_FLAG] = "true or false",
                [FIELD_REAL] = "a number",
                [FIELD_TIME] = "a time such as \"2026-01-31T12:00:00Z\"",
                [FIELD_CPUS] = "\"all\" or a list of CPUs below 4096, such as \"0-3,8\"",
                [FIELD_CURSOR] = "the 'next' of an earlier page",
                [FIELD_SESSION] = "a session's id, its name or \"last\"",
                [FIELD_LABELS] = "an object of at most 64 strings of up to 1024 bytes, with keys "
                                 "of 1 to 255 bytes",
                [FIELD_OBJECT] = "an object",
        };

        if (field->type == FIELD_NUMBER)
                buffer_add_format(text, "a whole number from %" PRIu64 " to %" PRIu64, field->min,
                                  field->max);
        else if (field->type == FIELD_TEXT)
                buffer_add_format(text, "a string of %" PRIu64 " to %" PRIu64 " bytes", field->min,
                                  field->max);
        else if (field->type == FIELD_ARRAY)
                buffer_add_format(text, "an array of at most %" PRIu64 " items", field->max);
        else if (field->type == FIELD_CHOICE)
                for (size_t i = 0; i < field->max; i++)
                        buffer_add_format(text, "%s\"%s\"",
                                          i == 0               ? ""
                                          : i + 1 < field->max ? ", "
                                                               : " or ",
                                          field->choices[i]);
        else
                buffer_add_text(text, phrases[field->type]);
}

static void add_value(struct buffer *text, json_object *value)
{
        const char *json = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);

        if (json && strlen(json) < MAX_PHRASE_BYTES / 2)
                buffer_add_text(text, json);
        else if (json_object_is_type(value, json_type_array))
                buffer_add_format(text, "an array of %zu items", json_object_array_length(value));
        else if (value_text(value))
                buffer_add_format(text, "a string of %d bytes", json_object_get_string_len(value));
        else
                buffer_add_format(text, "%.40s...", json ?: "");
}

static void give_hint(const struct field *field, const char *text, struct error *err)
{
        struct near_miss miss = { .word = text };

        for (size_t i = 0; text && field->type == FIELD_CHOICE && i < field->max; i++)
                near_miss_consider(&miss, field->choices[i]);

        near_miss_hint(&miss, field->hint ?: "The method rpc.discover describes it.", err);
}

int field_check(const struct field *field, json_object *value, const char *path, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        if (fits(field, value))
                return 0;

        add_expectation(&text, field);
        buffer_add_text(&text, ", not ");
        add_value(&text, value);
        if (text.failed)
                return error_no_memory(err);

        give_hint(field, value_text(value), err);
        return error_set(err, ERROR_INVALID_PARAMS, "'%s' must be %s", path, text.data);
}

const struct field *field_find(const struct field *fields, const char *name, struct error *err)
{
        FIELDS_FOREACH(field, fields)
                if (string_equal(field->name, name))
                        return field;

        CLEANUP(buffer_clear) struct buffer names = { 0 };
        struct near_miss miss = { .word = name };
        const char *longer = NULL;

        FIELDS_FOREACH(field, fields) {
                buffer_add_format(&names, "%s%s", names.size ? ", " : "", field->name);
                near_miss_consider(&miss, field->name);
                /* The unit is what people leave out. */
                if (strncmp(field->name, name, strlen(name)) == 0 &&
                    field->name[strlen(name)] == '_')
                        longer = field->name;
        }

        if (longer || miss.best[0])
                error_hint(err, "Did you mean '%s'?", longer ?: miss.best);
        else if (names.size > 0)
                error_hint(err, "The known ones are: %s.", names.data);
        else
                error_hint(err, "This method takes no params.");
        return NULL;
}

static const char *join(char joined[static MAX_PATH_BYTES], const char *path, const char *name)
{
        snprintf(joined, MAX_PATH_BYTES, "%s%s%s", path, *path ? "." : "", name);
        return joined;
}

static int check_members(const struct field *fields, json_object *object, const char *path,
                         struct error *err)
{
        char joined[MAX_PATH_BYTES];

        json_object_object_foreach(object, name, value) {
                const struct field *field = field_find(fields, name, err);

                if (!field)
                        return error_set(err, ERROR_INVALID_PARAMS, "unknown %s '%s'",
                                         *path ? "field" : "param", join(joined, path, name));
                if (value && !fits(field, value))
                        return field_check(field, value, join(joined, path, name), err);
        }
        return 0;
}

int fields_check(const struct field *fields, json_object *object, const char *path,
                 struct error *err)
{
        static const struct field whole = { .type = FIELD_OBJECT };
        char joined[MAX_PATH_BYTES];

        if (object) {
                int r = field_check(&whole, object, path, err);
                if (r >= 0)
                        r = check_members(fields, object, path, err);
                if (r < 0)
                        return r;
        }

        FIELDS_FOREACH(field, fields) {
                if (field->required && !field_get(object, field->name)) {
                        give_hint(field, NULL, err);
                        return error_set(err, ERROR_INVALID_PARAMS, "'%s' is missing",
                                         join(joined, path, field->name));
                }
        }
        return 0;
}

json_object *field_get(json_object *object, const char *name)
{
        return json_object_object_get(object, name);
}

const char *field_text(json_object *object, const char *name)
{
        return value_text(field_get(object, name));
}

bool field_flag(json_object *object, const char *name, bool fallback)
{
        json_object *value = field_get(object, name);

        return value ? json_object_get_boolean(value) : fallback;
}

uint64_t field_number(json_object *object, const char *name, uint64_t fallback)
{
        uint64_t number;

        return value_number(field_get(object, name), &number) ? number : fallback;
}

int field_choice(const struct field *fields, json_object *object, const char *name, int fallback)
{
        const char *text = field_text(object, name);

        for (const struct field *field = fields; text && field->name; field++)
                if (string_equal(field->name, name))
                        return name_find(field->choices, field->max, text);
        return fallback;
}

size_t field_length(json_object *object, const char *name)
{
        json_object *array = field_get(object, name);

        return array ? json_object_array_length(array) : 0;
}

json_object *field_item(json_object *object, const char *name, size_t index)
{
        return json_object_array_get_idx(field_get(object, name), index);
}

int64_t field_time_us(json_object *object, const char *name)
{
        const char *text = field_text(object, name);
        int64_t time_us;

        if (!text || timestamp_parse(text, &time_us) < 0)
                return 0;
        /* 0 is taken to mean none, and nothing was measured before 1970. */
        return MAX(time_us, 1);
}

uint64_t field_cursor(json_object *object, const char *name)
{
        const char *text = field_text(object, name);
        uint64_t cursor;

        return text && number_parse(text, &cursor) == 0 ? cursor : 0;
}

static int compare_labels(const void *a, const void *b)
{
        return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

int field_labels(json_object *object, const char *name, struct label **labels, size_t *n_labels)
{
        json_object *members = field_get(object, name);
        if (!members)
                return 0;

        json_object_object_foreach(members, key, value)
                if (labels_add(labels, n_labels, key, value_text(value)) < 0)
                        return -ENOMEM;

        if (*n_labels > 1)
                qsort(*labels, *n_labels, sizeof(**labels), compare_labels);
        return 0;
}
