#include "proto/timestamp.h"

#include <ctype.h>

#define EARLIEST_US (INT64_C(-62167219200) * US_PER_S)
#define LATEST_US (INT64_C(253402300800) * US_PER_S - 1)

static char *append_field(char *end, int value, int n_digits, char separator)
{
        for (int i = n_digits - 1; i >= 0; i--, value /= 10)
                end[i] = (char)('0' + value % 10);
        end[n_digits] = separator;
        return end + n_digits + 1;
}

char *timestamp_format(char text[static TIMESTAMP_BYTES], int64_t time_us)
{
        int64_t held_us = MIN(MAX(time_us, EARLIEST_US), LATEST_US);
        int64_t fraction_us = (held_us - EARLIEST_US) % US_PER_S;
        time_t seconds = (held_us - fraction_us) / US_PER_S;
        struct tm parts;
        char *end = text;

        gmtime_r(&seconds, &parts);
        end = append_field(end, parts.tm_year + 1900, 4, '-');
        end = append_field(end, parts.tm_mon + 1, 2, '-');
        end = append_field(end, parts.tm_mday, 2, 'T');
        end = append_field(end, parts.tm_hour, 2, ':');
        end = append_field(end, parts.tm_min, 2, ':');
        end = append_field(end, parts.tm_sec, 2, '.');
        *append_field(end, (int)fraction_us, 6, 'Z') = '\0';
        return text;
}

/* Takes one of the separators, if any are given, and then the digits. */
static bool take_field(const char **text, const char *separators, int n_digits, int max, int *ret)
{
        if (*separators && (!**text || !strchr(separators, *(*text)++)))
                return false;

        for (*ret = 0; n_digits > 0; n_digits--) {
                if (!isdigit((unsigned char)**text))
                        return false;
                *ret = *ret * 10 + (*(*text)++ - '0');
        }
        return *ret <= max;
}

static bool take_fraction(const char **text, int64_t *ret_us)
{
        *ret_us = 0;
        if (**text != '.')
                return true;

        const char *first = ++*text;
        for (int64_t weight = US_PER_S / 10; isdigit((unsigned char)**text); weight /= 10)
                *ret_us += weight * (*(*text)++ - '0');
        return *text > first;
}

static bool parse_zone(const char *text, int *ret_s)
{
        int sign = *text == '-' ? -1 : 1;
        int hours = 0, minutes = 0;

        if (*text == 'Z' || *text == 'z')
                text++;
        else if (!take_field(&text, "+-", 2, 23, &hours) ||
                 !take_field(&text, ":", 2, 59, &minutes))
                return false;

        *ret_s = sign * (hours * 60 + minutes) * 60;
        return !*text;
}

int timestamp_parse(const char *text, int64_t *ret_us)
{
        int year, month, day, hour, minute, second, zone_s;
        int64_t fraction_us;

        if (!take_field(&text, "", 4, 9999, &year) || !take_field(&text, "-", 2, 12, &month) ||
            !take_field(&text, "-", 2, 31, &day) || !take_field(&text, "Tt ", 2, 23, &hour) ||
            !take_field(&text, ":", 2, 59, &minute) || !take_field(&text, ":", 2, 60, &second) ||
            !take_fraction(&text, &fraction_us) || !parse_zone(text, &zone_s))
                return -EINVAL;

        /* timegm() carries a day that does not exist into another month. */
        struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
        int64_t midnight_s = timegm(&date);
        if (date.tm_mon != month - 1)
                return -EINVAL;

        *ret_us =
                (midnight_s + (hour * 60 + minute) * 60 + second - zone_s) * US_PER_S + fraction_us;
        return 0;
}
