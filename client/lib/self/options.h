#pragma once

#include "client/lib/failure.h"

/*
 * Copies an options struct that begins with its size, and may come from a program built against an
 * older or a newer header. given may be NULL.
 */
static inline int options_copy(void *ret, size_t known_size, const void *given,
                               struct pmud_error **error)
{
        size_t size = given ? *(const size_t *)given : 0;

        memset(ret, 0, known_size);
        if (!given)
                return 0;
        if (size < sizeof(size) || size > 4096)
                return failure_set(error, -EINVAL, "Set it to the sizeof the struct.",
                                   "the size of the options cannot be %zu", size);

        for (size_t i = known_size; i < size; i++)
                if (((const char *)given)[i] != 0)
                        return failure_set(error, -EOPNOTSUPP, "Upgrade libpmud.",
                                           "an option is set that libpmud %s does not know",
                                           PMUD_VERSION);
        memcpy(ret, given, MIN(size, known_size));
        return 0;
}
