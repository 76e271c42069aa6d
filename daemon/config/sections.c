#include "daemon/config/settings.h"

#include <strings.h>

#include "daemon/config/ini_file.h"
#include "daemon/config/json.h"
#include "daemon/config/quantity.h"
#include "proto/formula.h"

enum {
        MAX_KEYS = 64,
};

/* These two take the value, which is NULL if there was no memory for it. */
static int set_member(json_object *object, const char *key, json_object *value)
{
        if (value && json_object_object_add(object, key, value) == 0)
                return 0;
        json_object_put(value);
        return -ENOMEM;
}

static int add_item(json_object *section, const char *key, json_object *value)
{
        if (value &&
            (field_get(section, key) || set_member(section, key, json_object_new_array()) == 0) &&
            json_object_array_add(field_get(section, key), value) == 0)
                return 0;
        json_object_put(value);
        return -ENOMEM;
}

json_object *section_new(bool is_trigger, const char *name)
{
        CLEANUP(json_object_put)
        json_object *section = json_tokener_parse(
                is_trigger
                        ? "{}"
                        : "{\"claim\":\"background\",\"target\":{\"cpus\":\"all\"},\"labels\":{}}");

        if (!section || set_member(section, "name", json_object_new_string(name)) < 0)
                return NULL;
        return steal(section);
}

bool session_section_is_list(const char *key)
{
        FIELDS_FOREACH(field, config_fields)
                if (string_equal(field->name, key))
                        return field->count_offset > 0;
        return false;
}

/* Makes "a , { b c } :u" into "a,{b,c}:u". Spaces separate events, as commas do. */
static char *tidy_events(char *text)
{
        char *end = text;

        for (const char *at = text; *at;) {
                size_t gap = strspn(at, " ,");
                bool has_comma = memchr(at, ',', gap);

                at += gap;
                if (gap > 0 && *at && end > text && end[-1] != '{' && *at != '}' &&
                    (has_comma || (!strchr(":=", end[-1]) && !strchr(":=/", *at))))
                        *end++ = ',';
                if (*at)
                        *end++ = *at++;
        }
        *end = '\0';
        return text;
}

static int add_words(json_object *section, const char *key, char *value, struct error *err)
{
        for (char *word; (word = strtok_r(value, " ,", &value));)
                if (add_item(section, key, json_object_new_string(word)) < 0)
                        return error_no_memory(err);
        return 0;
}

static int add_labels(json_object *labels, const struct field *field, char *value,
                      struct error *err)
{
        for (char *pair; (pair = strtok_r(value, ",", &value));) {
                char *equals = strchr(pair, '=');

                if (!equals || strchr(equals + 1, '=')) {
                        error_hint(err, "Separate them by commas, as in 'rack=12, role=web'.");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "the label '%.100s' is not one KEY=VALUE", ini_trim(pair));
                }

                *equals = '\0';
                const char *key = ini_trim(pair);
                if (field_get(labels, key))
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "the label '%.100s' is given twice", key);
                if (set_member(labels, key, json_object_new_string(ini_trim(equals + 1))) < 0)
                        return error_no_memory(err);
        }
        return field_check(field, labels, "labels", err);
}

/* What cannot be read as the field's type stays a string, for field_check() to refuse. */
static json_object *value_new(const struct field *field, char *text)
{
        uint64_t number;

        if (field->type != FIELD_TEXT)
                ini_lower(text);

        int flag = switch_find(text);
        if (field->type == FIELD_FLAG && flag >= 0)
                return json_object_new_boolean(flag);
        if (field->type == FIELD_NUMBER && number_parse(text, &number) == 0)
                return json_object_new_uint64(number);
        return json_object_new_string(text);
}

static int set_field(json_object *object, const struct field *field, char *text, struct error *err)
{
        CLEANUP(json_object_put) json_object *value = value_new(field, text);
        if (!value)
                return error_no_memory(err);

        /* The field's own hint would speak of JSON. */
        struct field plain = *field;
        plain.hint = "pmud.conf(5) describes it.";
        int r = field_check(&plain, value, field->name, err);
        if (r < 0)
                return r;
        return set_member(object, field->name, steal(value)) < 0 ? error_no_memory(err) : 0;
}

/* A section's keys come from two tables. */
static const struct field *find_key(struct field keys[static MAX_KEYS + 1],
                                    const struct field *first, const struct field *second,
                                    const char *key, struct error *err)
{
        const struct field *const tables[] = { first, second };
        size_t n_keys = 0;

        for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
                FIELDS_FOREACH(field, tables[i])
                        if (field->in_conf && n_keys < MAX_KEYS)
                                keys[n_keys++] = *field;
        keys[n_keys].name = NULL;
        return field_find(keys, key, err);
}

int session_section_set(json_object *section, const char *key, char *value, struct error *err)
{
        struct field keys[MAX_KEYS + 1];
        const struct field *field = find_key(keys, config_fields, config_target_fields, key, err);

        if (!field) {
                if (string_equal(key, "target"))
                        error_hint(err, "Write 'cpus = 0-3' or 'cgroup = PATH'.");
                return error_set(err, ERROR_INVALID_PARAMS, "unknown key '%.100s' in [session]",
                                 key);
        }
        if (!*value)
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' has no value", key);
        if (string_equal(key, "claim") && strcasecmp(value, "background") != 0) {
                error_hint(err, "Leave it out. A session that is always on must yield to others.");
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "'claim' can only be 'background' here");
        }

        if (field->fields == config_event_fields)
                return add_item(section, key, json_object_new_string(tidy_events(value))) < 0
                               ? error_no_memory(err)
                               : 0;
        if (field->type == FIELD_ARRAY)
                return add_words(section, key, value, err);
        if (field->type == FIELD_LABELS)
                return add_labels(field_get(section, key), field, value, err);

        json_object *target = field_get(section, "target");
        if (name_find(target_kind_names, ARRAY_SIZE(target_kind_names), key) >= 0)
                json_object_object_del(target, "cpus");
        return set_field(field->targets ? target : section, field, value, err);
}

int trigger_section_set(json_object *section, const char *key, const char *text, struct error *err)
{
        /* Those that trigger_fields do not have under the same name. */
        static const struct field own_keys[] = {
                { "session", FIELD_TEXT, 1, 255, .in_conf = true },
                { "duration", FIELD_TIME, .in_conf = true },
                { "cooldown", FIELD_TIME, .in_conf = true },
                { 0 },
        };
        CLEANUP(formula_clear) struct formula formula = { 0 };
        struct field keys[MAX_KEYS + 1];
        const struct field *field = find_key(keys, own_keys, trigger_fields, key, err);
        uint64_t number = 0;
        char name[32];

        if (!field)
                return error_set(err, ERROR_INVALID_PARAMS, "unknown key '%.100s' in [trigger]",
                                 key);
        if (string_equal(key, "when") && formula_parse(&formula, text, err) < 0)
                return -EINVAL;

        bool is_number = field->type == FIELD_NUMBER && number_parse(text, &number) == 0;
        if (field->type == FIELD_TIME) {
                if (milliseconds_parse(&number, key, text, err) < 0)
                        return -EINVAL;
                snprintf(name, sizeof(name), "%s_ms", key);
                field = field_find(trigger_fields, name, err);
                is_number = true;
        }

        CLEANUP(json_object_put)
        json_object *value =
                is_number ? json_object_new_uint64(number) : json_object_new_string(text);
        int r = value ? field_check(field, value, field->name, err) : error_no_memory(err);
        if (r < 0)
                return r;
        return set_member(section, field->name, steal(value)) < 0 ? error_no_memory(err) : 0;
}

int trigger_from_section(struct trigger_config *ret, json_object *section, struct error *err)
{
        if (!field_get(section, "session")) {
                error_hint(err, "Name the [session] whose counts it watches.");
                return error_set(err, ERROR_INVALID_PARAMS, "[trigger %.100s] needs 'session'",
                                 field_text(section, "name"));
        }
        if (string_set(&ret->session, field_text(section, "session")) < 0)
                return error_no_memory(err);

        json_object_object_del(section, "session");
        return trigger_from_json(ret, section, "", err);
}
