#include "client/pmuctl/text/terminal.h"

#include <locale.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "client/pmuctl/base/memory.h"
#include "proto/text.h"

#define DOTS "..."

static bool is_ascii(const char *text)
{
        while (*text && (unsigned char)*text < 0x80)
                text++;
        return !*text;
}

/* The size of the longest beginning that fits. */
static size_t measure(const char *text, size_t max_width, size_t *ret_width)
{
        size_t size = strlen(text), at = 0, width = 0;

        if (is_ascii(text))
                return *ret_width = MIN(size, max_width);

        /* pmuctl otherwise stays in the C locale, which knows no width beyond ASCII. */
        locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
        locale_t previous = uselocale(utf8);

        while (at < size) {
                uint32_t point = '?';
                size_t length = utf8_decode(text + at, size - at, &point);
                int columns = wcwidth((wchar_t)point);
                size_t wider = width + (columns < 0 ? 1 : (size_t)columns);

                if (wider > max_width)
                        break;
                width = wider;
                at += MAX(length, 1);
        }

        uselocale(previous);
        if (utf8)
                freelocale(utf8);
        *ret_width = width;
        return at;
}

size_t display_width(const char *text)
{
        size_t width;

        measure(text, SIZE_MAX, &width);
        return width;
}

void display_shorten(char *text, size_t max_width)
{
        size_t width;

        if (max_width < strlen(DOTS) || display_width(text) <= max_width)
                return;
        memcpy(text + measure(text, max_width - strlen(DOTS), &width), DOTS, sizeof(DOTS));
}

size_t terminal_width(FILE *out)
{
        struct winsize size;

        return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

bool terminal_has_utf8(void)
{
        static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };

        for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
                const char *value = getenv(variables[i]);

                if (value && value[0])
                        return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
        }
        return false;
}

void print_line(FILE *out, const char *format, ...)
{
        CLEANUP(free) char *line = string_format_rest(format);

        CLEANUP(free) char *printable = string_printable(line);
        fprintf(out, "%s\n", printable);
}
