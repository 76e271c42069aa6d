#include "client/pmuctl/top/paint.h"

#include <math.h>

#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/terminal.h"
#include "proto/text.h"

void paint_init_styles(void)
{
        const char *no_color = getenv("NO_COLOR");

        if ((no_color && no_color[0]) || start_color() != OK || use_default_colors() != OK)
                return;
        init_pair(PAIR_NUMBER(STYLE_CHART), COLOR_CYAN, -1);
        init_pair(PAIR_NUMBER(STYLE_WARM), COLOR_YELLOW, -1);
        init_pair(PAIR_NUMBER(STYLE_HOT), COLOR_RED, -1);
}

void paint_within(int y, int x, int width, attr_t style, const char *text)
{
        CLEANUP(free) char *shortened = string_printable(text);

        width = MIN(width, COLS - x);
        if (width <= 0)
                return;

        display_shorten(shortened, (size_t)width);
        if (display_width(shortened) > (size_t)width)
                return;

        attrset(style);
        mvaddstr(y, x, shortened);
}

void paint_text(int y, int x, attr_t style, const char *format, ...)
{
        CLEANUP(free) char *text = string_format_rest(format);

        paint_within(y, x, COLS, style, text);
}

/* Three digits and a prefix. */
static struct figure format_short(double number)
{
        if (!isfinite(number))
                return figure(UNKNOWN);
        if (number == 0)
                return figure("0");

        const char *prefix = scale_to_prefix(&number);
        double size = fabs(number);

        if (size < 0.005)
                return figure("%s", number > 0 ? "<0.01" : "-0.00");
        return figure("%.*f%s", size < 9.995 ? 2 : size < 99.95, number, prefix);
}

void paint_value(int y, int x, attr_t style, struct value value)
{
        /* A part of a number would be another number. */
        if (x + VALUE_WIDTH <= COLS)
                paint_text(y, x, style, "%*s%s", VALUE_WIDTH - 1, format_short(value.number).text,
                           value.inexact ? "*" : "");
}

void paint_bars(int y, int x, attr_t style, const double *numbers, size_t n_numbers, double full)
{
        CLEANUP(free) double *scaled = allocated(calloc(n_numbers + 1, sizeof(*scaled)));
        uint32_t first;

        /* A sparkline scales to its highest value, so it gets one more, which is not shown. */
        scaled[0] = full;
        memcpy(scaled + 1, numbers, n_numbers * sizeof(*numbers));

        CLEANUP(free) char *line = sparkline(scaled, n_numbers + 1, MB_CUR_MAX > 1);
        paint_within(y, x, COLS, style, line + utf8_decode(line, strlen(line), &first));
}

size_t paint_history_length(int x)
{
        return (size_t)MIN(MAX(COLS - x, 0), HISTORY_FRAMES);
}

void paint_history(int y, int x, const struct history *history, size_t measure, int cpu,
                   double full)
{
        size_t length = paint_history_length(x);
        double numbers[HISTORY_FRAMES];

        for (size_t age = 0; age < length; age++)
                numbers[length - 1 - age] = history_value(history, measure, cpu, age).number;
        paint_bars(y, x, STYLE_CHART, numbers, length, full);
}
