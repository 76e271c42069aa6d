/* An error is worded once, where its cause is known, and reaches the user unchanged. */
#pragma once

#include "proto/util.h"

enum error_kind {
        ERROR_NONE,
        ERROR_PARSE,
        ERROR_INVALID_REQUEST,
        ERROR_UNKNOWN_METHOD,
        ERROR_INVALID_PARAMS,
        ERROR_INTERNAL,
        ERROR_BAD_STATE,
        ERROR_BUSY,
        ERROR_DENIED,
        ERROR_NOT_FOUND,
        ERROR_UNSUPPORTED,
        ERROR_LIMIT,
        ERROR_STORAGE,
};

/* Starts zeroed. A message is a lower-case phrase; a hint is whole sentences. Both are cut to fit.
 */
struct error {
        enum error_kind kind;
        char message[512];
        char hint[512];
};

extern const struct error error_out_of_memory;

/* The arguments may point into err, to put context before a message. */
void error_format(struct error *err, enum error_kind kind, const char *format, ...)
        PRINTF_LIKE(3, 4);
void error_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_kind_errno(enum error_kind kind)
{
        switch (kind) {
        case ERROR_INTERNAL:
        case ERROR_STORAGE:
                return -EIO;
        case ERROR_BAD_STATE:
                return -EBADFD;
        case ERROR_BUSY:
                return -EBUSY;
        case ERROR_DENIED:
                return -EACCES;
        case ERROR_NOT_FOUND:
                return -ENOENT;
        case ERROR_UNSUPPORTED:
                return -EOPNOTSUPP;
        case ERROR_LIMIT:
                return -EDQUOT;
        default:
                return -EINVAL;
        }
}

/* Both give a negative errno. They are macros so that static analysis sees that. */
#define error_set(err, kind, ...) (error_format(err, kind, __VA_ARGS__), error_kind_errno(kind))
#define error_no_memory(err) (error_format(err, ERROR_INTERNAL, "out of memory"), -ENOMEM)

/* The kind's `data.kind` and JSON-RPC code. An unknown name is ERROR_INTERNAL. */
const char *error_kind_name(enum error_kind kind);
int error_kind_code(enum error_kind kind);
enum error_kind error_kind_from_name(const char *name);
