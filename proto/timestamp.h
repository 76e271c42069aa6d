/* Times as the protocol writes them: RFC 3339. In memory they are microseconds since 1970. */
#pragma once

#include "proto/util.h"

enum {
        TIMESTAMP_BYTES = sizeof("2026-01-31T12:00:00.123456Z")
};

/* In UTC, and held within the years 0 to 9999. Returns text. */
char *timestamp_format(char text[static TIMESTAMP_BYTES], int64_t time_us);
/* The time zone must be given. Digits past the microsecond are dropped. -EINVAL otherwise. */
int timestamp_parse(const char *text, int64_t *ret_us);
