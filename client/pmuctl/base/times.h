/* Durations and points in time, as people and the protocol write them. */
#pragma once

#include "proto/util.h"

#define NS_PER_MINUTE (60 * NS_PER_S)

/* "250ms", "1.5s", "1h30m" or "0". -EINVAL or -ERANGE. */
int duration_parse(const char *text, uint64_t *ret_ns);

/*
 * "2026-01-31", "2026-01-31 12:00", an RFC 3339 time, "03:00" (the last one before now), "now",
 * "today" or "yesterday". Without an offset it is local time. -EINVAL.
 */
int moment_parse(const char *text, int64_t now_us, int64_t *ret_us);

/* The same, or a duration, which means that long ago. */
int moment_parse_past(const char *text, int64_t now_us, int64_t *ret_us);
