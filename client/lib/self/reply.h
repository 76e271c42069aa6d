/* The fields of a reply. One that is absent or null gives 0 or NULL. */
#pragma once

#include <json.h>

#include "client/lib/failure.h"

DEFINE_CLEANUP(json_object, json_object_put)

#define failure_bad_reply(error, method)                                                           \
        failure_set(error, -EPROTO, "Are pmud and libpmud of the same version?",                   \
                    "cannot make sense of the reply to %s", method)

static inline uint64_t reply_number(const json_object *object, const char *key)
{
        return json_object_get_uint64(json_object_object_get(object, key));
}

static inline bool reply_flag(const json_object *object, const char *key)
{
        return json_object_get_boolean(json_object_object_get(object, key));
}

static inline const char *reply_text(const json_object *object, const char *key)
{
        return json_object_get_string(json_object_object_get(object, key));
}

static inline size_t reply_length(const json_object *object, const char *key)
{
        json_object *array = json_object_object_get(object, key);

        return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

/* index is below reply_length(). */
static inline json_object *reply_item(const json_object *object, const char *key, size_t index)
{
        return json_object_array_get_idx(json_object_object_get(object, key), index);
}
