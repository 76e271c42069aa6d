#include "daemon/config/quantity.h"

#include <ctype.h>
#include <strings.h>

#define DAY_S UINT64_C(86400)

struct unit {
        uint64_t factor;
        const char *spellings[5];
};

static const struct unit count_units[] = { { 1, { "" } }, { 0 } };

static const struct unit byte_units[] = {
        { 1, { "", "b", "byte", "bytes" } },         { UINT64_C(1) << 10, { "k", "kb", "kib" } },
        { UINT64_C(1) << 20, { "m", "mb", "mib" } }, { UINT64_C(1) << 30, { "g", "gb", "gib" } },
        { UINT64_C(1) << 40, { "t", "tb", "tib" } }, { 0 },
};

/* There is no "m": to take months for minutes would delete the history. */
static const struct unit second_units[] = {
        { 1, { "s", "sec", "second", "seconds" } }, { 60, { "min", "mins", "minute", "minutes" } },
        { 3600, { "h", "hour", "hours" } },         { DAY_S, { "d", "day", "days" } },
        { 7 * DAY_S, { "w", "week", "weeks" } },    { 31 * DAY_S, { "month", "months" } },
        { 366 * DAY_S, { "y", "year", "years" } },  { 0 },
};

static const struct unit millisecond_units[] = {
        { 1, { "ms" } },
        { 1000, { "s", "sec", "second", "seconds" } },
        { 60000, { "m", "min", "minute", "minutes" } },
        { 3600000, { "h", "hour", "hours" } },
        { 1000 * DAY_S, { "d", "day" } },
        { 0 },
};

struct quantity {
        const struct unit *units;
        /* Such that it can still be turned into microseconds, or added to. */
        uint64_t max;
        const char *what;
        const char *hint;
};

static uint64_t unit_factor(const struct unit *units, const char *text)
{
        for (const struct unit *unit = units; unit->factor > 0; unit++)
                for (const char *const *spelling = unit->spellings; *spelling; spelling++)
                        if (strcasecmp(*spelling, text) == 0)
                                return unit->factor;
        return 0;
}

static int quantity_parse(struct quantity quantity, const char *key, const char *text,
                          uint64_t *ret, struct error *err)
{
        char *unit;

        if (string_equal(text, "0") || strcasecmp(text, "none") == 0 ||
            strcasecmp(text, "unlimited") == 0) {
                *ret = 0;
                return 0;
        }

        uint64_t number = strtoull(text, &unit, 10);
        uint64_t factor = unit_factor(quantity.units, unit + strspn(unit, " "));
        if (!isdigit((unsigned char)*text) || factor == 0) {
                error_hint(err, "%s", quantity.hint);
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' must be %s, not '%.100s'", key,
                                 quantity.what, text);
        }

        if (number > quantity.max / factor) {
                error_hint(err, "0 is no limit.");
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' is too large: %.100s", key, text);
        }
        *ret = number * factor;
        return 0;
}

int count_parse(void *member, const char *key, const char *text, struct error *err)
{
        struct quantity count = { count_units, INT64_MAX, "a whole number",
                                  "Write digits only. 0 is no limit." };

        return quantity_parse(count, key, text, member, err);
}

int bytes_parse(void *member, const char *key, const char *text, struct error *err)
{
        struct quantity bytes = { byte_units, INT64_MAX, "a size, such as 512M",
                                  "Write a whole number, and then K, M, G or T. 0 is no limit." };

        return quantity_parse(bytes, key, text, member, err);
}

int seconds_parse(void *member, const char *key, const char *text, struct error *err)
{
        struct quantity seconds = {
                second_units, UINT32_MAX, "a time with its unit, such as 90d",
                "Write a whole number, and then s, min, h, d, w, months or y. 0 is no limit."
        };

        return quantity_parse(seconds, key, text, member, err);
}

int switch_find(const char *text)
{
        static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
                if (strcasecmp(text, words[i]) == 0)
                        return (int)(i % 2);
        return -1;
}

int switch_parse(void *member, const char *key, const char *text, struct error *err)
{
        int value = switch_find(text);

        if (value < 0)
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' must be yes or no, not '%.100s'",
                                 key, text);
        *(bool *)member = value;
        return 0;
}

int milliseconds_parse(void *member, const char *key, const char *text, struct error *err)
{
        struct quantity milliseconds = { millisecond_units, INT64_MAX,
                                         "a time with its unit, such as 10m",
                                         "Write a whole number, and then ms, s, m or h." };

        return quantity_parse(milliseconds, key, text, member, err);
}
