#include "daemon/config/json.h"

#include "daemon/config/quantity.h"
#include "proto/formula.h"
#include "proto/text.h"

int trigger_from_json(struct trigger_config *ret, json_object *object, const char *path,
                      struct error *err)
{
        CLEANUP(formula_clear) struct formula formula = { 0 };

        int r = fields_check(trigger_fields, object, path, err);
        if (r < 0)
                return r;

        FIELDS_FOREACH(field, trigger_fields) {
                if (field->type == FIELD_NUMBER)
                        member_set_number(field, ret,
                                          field_number(object, field->name, field->fallback));
                else if (string_set(member_text(field, ret), field_text(object, field->name)) < 0)
                        return error_no_memory(err);
        }
        return formula_parse(&formula, ret->when, err);
}

json_object *trigger_section_new(const char *name)
{
        CLEANUP(json_object_put) json_object *section = json_object_new_object();

        return section && json_object_object_add(section, "name", json_object_new_string(name)) == 0
                       ? steal(section)
                       : NULL;
}

/* Those that trigger_fields do not have under the same name. */
static const struct field own_keys[] = {
        { "session", FIELD_TEXT, 1, 255 },
        { "duration", FIELD_TIME },
        { "cooldown", FIELD_TIME },
        { 0 },
};

static const struct field *find_key(struct field keys[static 16], const char *key,
                                    struct error *err)
{
        size_t n_keys = 0;

        FIELDS_FOREACH(field, own_keys)
                keys[n_keys++] = *field;
        FIELDS_FOREACH(field, trigger_fields)
                if (field->in_conf)
                        keys[n_keys++] = *field;
        keys[n_keys].name = NULL;
        return field_find(keys, key, err);
}

int trigger_section_set(json_object *section, const char *key, const char *text, struct error *err)
{
        CLEANUP(formula_clear) struct formula formula = { 0 };
        struct field keys[16];
        const struct field *field = find_key(keys, key, err);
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
        if (r >= 0 && json_object_object_add(section, field->name, value) < 0)
                return error_no_memory(err);
        if (r >= 0)
                steal(value);
        return r;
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
