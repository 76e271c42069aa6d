#include "client/lib/failure.h"

#include <json.h>
#include <stdarg.h>

/* One allocation: the texts follow the struct. */
struct pmud_error {
        int code;
        const char *kind;
        const char *message;
        const char *hint;
        const char *data;
};

static const struct pmud_error no_memory = {
        .code = -ENOMEM,
        .kind = "internal",
        .message = "out of memory",
};

static const char *kind_of_code(int code)
{
        switch (code) {
        case -ECONNREFUSED:
                return "no_daemon";
        case -ECONNRESET:
                return "disconnected";
        case -ETIMEDOUT:
                return "timeout";
        case -EPROTO:
                return "protocol";
        case -EINVAL:
                return error_kind_name(ERROR_INVALID_PARAMS);
        case -EIO:
                return error_kind_name(ERROR_INTERNAL);
        default:
                for (enum error_kind kind = ERROR_BAD_STATE; kind <= ERROR_LIMIT; kind++)
                        if (error_kind_errno(kind) == code)
                                return error_kind_name(kind);
                return error_kind_name(ERROR_INTERNAL);
        }
}

static size_t text_size(const char *text)
{
        return text ? strlen(text) + 1 : 0;
}

static const char *text_place(char **space, const char *text)
{
        char *start = *space;

        if (!text)
                return NULL;
        *space = stpcpy(start, text) + 1;
        return start;
}

int failure_copy(struct pmud_error **error, const struct pmud_error *original)
{
        if (!error)
                return original->code;

        struct pmud_error *copy =
                malloc(sizeof(*copy) + text_size(original->kind) + text_size(original->message) +
                       text_size(original->hint) + text_size(original->data));
        if (!copy) {
                *error = (struct pmud_error *)&no_memory;
                return original->code;
        }

        char *space = (char *)(copy + 1);
        copy->code = original->code;
        copy->kind = text_place(&space, original->kind);
        copy->message = text_place(&space, original->message);
        copy->hint = text_place(&space, original->hint);
        copy->data = text_place(&space, original->data);
        *error = copy;
        return original->code;
}

void failure_format(struct pmud_error **error, int code, const char *hint, const char *format, ...)
{
        char message[sizeof(((struct error *)0)->message)];
        va_list arguments;

        if (!error)
                return;

        va_start(arguments, format);
        vsnprintf(message, sizeof(message), format, arguments);
        va_end(arguments);

        failure_copy(error, &(struct pmud_error){ code, kind_of_code(code), message, hint });
}

static const char *member_text(struct json_object *object, const char *key)
{
        struct json_object *member = json_object_object_get(object, key);

        return json_object_is_type(member, json_type_string) ? json_object_get_string(member)
                                                             : NULL;
}

int failure_from_json(struct pmud_error **error, const char *json)
{
        struct json_object *object = json_tokener_parse(json);
        struct json_object *data = json_object_object_get(object, "data");
        struct pmud_error found = {
                .kind = member_text(data, "kind"),
                .message = member_text(object, "message"),
                .hint = member_text(data, "hint"),
                .data = json_object_to_json_string_ext(data, JSON_C_TO_STRING_NOSLASHESCAPE),
        };
        int r;

        if (found.kind && found.message) {
                found.code = error_kind_errno(error_kind_from_name(found.kind));
                r = failure_copy(error, &found);
        } else {
                r = failure_set(error, -EPROTO, NULL, "pmud sent an error that cannot be read");
        }
        json_object_put(object);
        return r;
}

void pmud_error_free(struct pmud_error *error)
{
        if (error != &no_memory)
                free(error);
}

const char *pmud_error_kind(const struct pmud_error *error)
{
        return error->kind;
}

const char *pmud_error_message(const struct pmud_error *error)
{
        return error->message;
}

const char *pmud_error_hint(const struct pmud_error *error)
{
        return error->hint;
}

const char *pmud_error_data(const struct pmud_error *error)
{
        return error->data;
}
