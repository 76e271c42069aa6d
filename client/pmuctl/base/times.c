#include "client/pmuctl/base/times.h"

#include <ctype.h>

#include "proto/timestamp.h"

static const struct {
        const char *name;
        uint64_t ns;
} units[] = {
        { "ns", 1 },
        { "us", NS_PER_US },
        { "ms", NS_PER_MS },
        { "s", NS_PER_S },
        { "m", 60 * NS_PER_S },
        { "min", 60 * NS_PER_S },
        { "h", 3600 * NS_PER_S },
        { "d", 86400 * NS_PER_S },
        { "w", 604800 * NS_PER_S },
};

/* Reads ".25", if that stands there, in billionths. */
static uint64_t take_fraction(const char **text)
{
        uint64_t billionths = 0;

        if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
                return 0;
        for (uint64_t place = NS_PER_S / 10; isdigit((unsigned char)*++*text); place /= 10)
                billionths += (uint64_t)(**text - '0') * place;
        return billionths;
}

/* 0 if none stands there. */
static uint64_t take_unit(const char **text)
{
        size_t length = 0;

        while (isalpha((unsigned char)(*text)[length]))
                length++;

        for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
                if (strlen(units[i].name) == length && strncmp(*text, units[i].name, length) == 0) {
                        *text += length;
                        return units[i].ns;
                }
        }
        return 0;
}

int duration_parse(const char *text, uint64_t *ret_ns)
{
        uint64_t total_ns = 0;

        if (string_equal(text, "0"))
                text = "0s";
        do {
                char *end;

                if (!isdigit((unsigned char)*text))
                        return -EINVAL;
                uint64_t whole = strtoull(text, &end, 10);
                text = end;

                uint64_t billionths = take_fraction(&text);
                uint64_t unit_ns = take_unit(&text);
                if (unit_ns == 0)
                        return -EINVAL;

                total_ns = add_saturating(total_ns, scale_saturating(whole, unit_ns, 1));
                total_ns =
                        add_saturating(total_ns, scale_saturating(billionths, unit_ns, NS_PER_S));
        } while (*text);

        if (total_ns > INT64_MAX)
                return -ERANGE;
        *ret_ns = total_ns;
        return 0;
}

/* Reads "12:00", "12:00:30" or "12:00:30.25". */
static const char *take_clock(const char *text, struct tm *tm, int64_t *ret_fraction_us)
{
        text = strptime(text, "%H:%M", tm);
        if (text && *text == ':') {
                text = strptime(text, ":%S", tm);
                if (text)
                        *ret_fraction_us = (int64_t)(take_fraction(&text) / NS_PER_US);
        }
        return text;
}

static int64_t local_us(struct tm tm, int days_back)
{
        tm.tm_mday -= days_back;
        tm.tm_isdst = -1;
        return mktime(&tm) * US_PER_S;
}

static int local_date_parse(const char *text, int64_t *ret_us)
{
        struct tm tm = { 0 };
        int64_t fraction_us = 0;

        text = strptime(text, "%Y-%m-%d", &tm);
        if (text && (*text == 'T' || *text == ' '))
                text = take_clock(text + 1, &tm, &fraction_us);
        if (!text || *text)
                return -EINVAL;

        /* February 30 would be taken for a day in March. */
        struct tm normal = tm;
        timegm(&normal);
        if (normal.tm_mon != tm.tm_mon)
                return -EINVAL;

        *ret_us = local_us(tm, 0) + fraction_us;
        return 0;
}

int moment_parse(const char *text, int64_t now_us, int64_t *ret_us)
{
        time_t now_s = now_us / US_PER_S;
        int64_t fraction_us = 0;
        struct tm today;

        if (timestamp_parse(text, ret_us) == 0 || local_date_parse(text, ret_us) == 0)
                return 0;
        if (string_equal(text, "now")) {
                *ret_us = now_us;
                return 0;
        }

        localtime_r(&now_s, &today);
        today.tm_hour = today.tm_min = today.tm_sec = 0;
        if (string_equal(text, "today") || string_equal(text, "yesterday")) {
                *ret_us = local_us(today, string_equal(text, "yesterday"));
                return 0;
        }

        text = take_clock(text, &today, &fraction_us);
        if (!text || *text)
                return -EINVAL;
        *ret_us = local_us(today, local_us(today, 0) > now_us) + fraction_us;
        return 0;
}

int moment_parse_past(const char *text, int64_t now_us, int64_t *ret_us)
{
        uint64_t ago_ns;

        if (duration_parse(text, &ago_ns) < 0)
                return moment_parse(text, now_us, ret_us);

        *ret_us = MAX(now_us - (int64_t)(ago_ns / NS_PER_US), 0);
        return 0;
}
