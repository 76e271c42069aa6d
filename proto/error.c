#include "proto/error.h"

#include <stdarg.h>

static const struct {
        const char *name;
        int code;
} kinds[] = {
        [ERROR_NONE] = { "none", 0 },
        [ERROR_PARSE] = { "parse", -32700 },
        [ERROR_INVALID_REQUEST] = { "invalid_request", -32600 },
        [ERROR_UNKNOWN_METHOD] = { "unknown_method", -32601 },
        [ERROR_INVALID_PARAMS] = { "invalid_params", -32602 },
        [ERROR_INTERNAL] = { "internal", -32603 },
        [ERROR_BAD_STATE] = { "bad_state", -32001 },
        [ERROR_BUSY] = { "busy", -32002 },
        [ERROR_DENIED] = { "denied", -32003 },
        [ERROR_NOT_FOUND] = { "not_found", -32004 },
        [ERROR_UNSUPPORTED] = { "unsupported", -32005 },
        [ERROR_LIMIT] = { "limit", -32006 },
        [ERROR_STORAGE] = { "storage", -32007 },
};

const struct error error_out_of_memory = { ERROR_INTERNAL, "out of memory" };

void error_format(struct error *err, enum error_kind kind, const char *format, ...)
{
        char message[sizeof(err->message)];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(message, sizeof(message), format, arguments);
        va_end(arguments);

        err->kind = kind;
        memcpy(err->message, message, strlen(message) + 1);
}

void error_hint(struct error *err, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(err->hint, sizeof(err->hint), format, arguments);
        va_end(arguments);
}

const char *error_kind_name(enum error_kind kind)
{
        return kinds[kind].name;
}

int error_kind_code(enum error_kind kind)
{
        return kinds[kind].code;
}

enum error_kind error_kind_from_name(const char *name)
{
        for (size_t i = ERROR_PARSE; i < ARRAY_SIZE(kinds); i++)
                if (string_equal(kinds[i].name, name))
                        return (enum error_kind)i;
        return ERROR_INTERNAL;
}
