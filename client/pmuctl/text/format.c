#include "client/pmuctl/text/format.h"

#include <math.h>
#include <stdarg.h>

#include "proto/timestamp.h"

struct figure figure(const char *format, ...)
{
        struct figure made;
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(made.text, sizeof(made.text), format, arguments);
        va_end(arguments);
        return made;
}

static struct figure group_digits(const char *number)
{
        struct figure grouped = { 0 };
        char *end = grouped.text;

        if (*number == '-')
                *end++ = *number++;
        for (size_t left = strspn(number, "0123456789"); left > 0; left--) {
                *end++ = *number++;
                if (left > 1 && left % 3 == 1)
                        *end++ = ',';
        }
        memcpy(end, number, strlen(number) + 1);
        return grouped;
}

struct figure format_count(uint64_t count)
{
        return group_digits(figure("%" PRIu64, count).text);
}

struct figure format_id(const struct json_integer *id, const char *otherwise)
{
        return id ? figure("%" PRIu64, json_number(id)) : figure("%s", otherwise);
}

struct figure format_real(double value, int decimals)
{
        double size = fabs(value), last_place = 1;

        if (!isfinite(value))
                return figure(UNKNOWN);
        if (size >= 1e21 || (size > 0 && size < 1e-9))
                return figure("%.2e", value);

        for (int i = 0; i < decimals; i++)
                last_place /= 10;
        for (; size > 0 && size < last_place; decimals++)
                last_place /= 10;
        return group_digits(figure("%.*f", decimals, value).text);
}

struct figure format_percent(double fraction)
{
        if (!isfinite(fraction))
                return figure(UNKNOWN);
        if (fraction > 0.999 && fraction < 1)
                fraction = 0.999;
        return figure("%s%%", format_real(fraction * 100, 1).text);
}

struct figure format_duration(uint64_t ns)
{
        uint64_t s = ns / NS_PER_S;

        if (ns < NS_PER_US)
                return figure("%" PRIu64 " ns", ns);
        if (ns < NS_PER_MS)
                return figure("%.1f us", (double)ns / NS_PER_US);
        if (ns < NS_PER_S)
                return figure("%.*f ms", ns % NS_PER_MS ? 3 : 0, (double)ns / NS_PER_MS);
        if (s < 120)
                return figure("%.*f s", ns % NS_PER_S ? 3 : 0, (double)ns / NS_PER_S);
        if (s < 3600)
                return figure("%" PRIu64 "m %02" PRIu64 "s", s / 60, s % 60);
        if (s < 86400)
                return figure("%" PRIu64 "h %02" PRIu64 "m", s / 3600, s / 60 % 60);
        return figure("%" PRIu64 "d %02" PRIu64 "h", s / 86400, s / 3600 % 24);
}

struct figure format_bytes(uint64_t bytes)
{
        const char *prefix = "KMGTPE";
        double value = (double)bytes / 1024;

        if (bytes < 1024)
                return figure("%" PRIu64 " B", bytes);
        for (; value >= 1024; prefix++)
                value /= 1024;
        return figure("%.1f %ciB", value, *prefix);
}

static struct figure format_local(int64_t time_us)
{
        struct figure made = figure(UNKNOWN);
        struct tm parts;

        if (localtime_r(&(time_t){ time_us / US_PER_S }, &parts))
                strftime(made.text, sizeof(made.text), "%F %T", &parts);
        return made;
}

struct figure format_time(const char *timestamp)
{
        int64_t time_us;

        return timestamp_parse(timestamp ?: "", &time_us) < 0 ? figure(UNKNOWN)
                                                              : format_local(time_us);
}

struct figure format_time_in_run(const char *started_at, uint64_t ns)
{
        int64_t time_us;

        if (timestamp_parse(started_at ?: "", &time_us) < 0)
                return figure(UNKNOWN);
        time_us += (int64_t)(ns / NS_PER_US);
        return figure("%s.%03d", format_local(time_us).text, (int)(time_us % US_PER_S / 1000));
}

struct figure format_word(const char *value)
{
        struct figure word = figure("%s", value ? value : "");

        for (char *c = word.text; (c = strchr(c, '_'));)
                *c = ' ';
        return word;
}

const char *scale_to_prefix(double *value)
{
        static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
        size_t i = 0;

        for (; fabs(*value) >= 999.995 && i + 1 < ARRAY_SIZE(prefixes); i++)
                *value /= 1000;
        return prefixes[i];
}
