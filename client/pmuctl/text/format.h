/* Numbers and times for people, the same in every locale. */
#pragma once

#include "client/pmuctl/base/field.h"

/* What stands for a number that is not known. It is never 0. */
#define UNKNOWN "-"

/* Returned by value, so that format_count(n).text can be an argument. */
struct figure {
        char text[64];
};

struct figure figure(const char *format, ...) PRINTF_LIKE(1, 2);

/* "1,234,567" */
struct figure format_count(uint64_t count);
/* Without commas. NULL is `otherwise`. */
struct figure format_id(const struct json_integer *id, const char *otherwise);
/* Grouped, with at least that many decimals, and more if it would else read 0. Takes NAN. */
struct figure format_real(double value, int decimals);
/* A fraction as "12.5%". Only 0 and 1 read as none and all. */
struct figure format_percent(double fraction);
/* "812 ns", "9.004 ms", "1.002 s", "2m 03s", "3h 02m", "4d 03h" */
struct figure format_duration(uint64_t ns);
/* "1.5 MiB" */
struct figure format_bytes(uint64_t bytes);
/* A time of the protocol, or NULL, as local "2026-01-31 12:00:00". */
struct figure format_time(const char *timestamp);
/* The same, of a time in a run, to the millisecond. */
struct figure format_time_in_run(const char *started_at, uint64_t ns);
/* An enum value of the protocol, or NULL, with spaces for its underscores. */
struct figure format_word(const char *value);

/* Divides by thousands until the value is short, and gives the prefix: "", "k", "M" and so on. */
const char *scale_to_prefix(double *value);

static inline const char *plural(uint64_t n)
{
        return n == 1 ? "" : "s";
}
