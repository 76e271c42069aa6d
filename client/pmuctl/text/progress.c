#include "client/pmuctl/text/terminal.h"

#include "client/pmuctl/base/memory.h"

#define FIRST_DELAY_NS (500 * NS_PER_MS)
#define PERIOD_NS (100 * NS_PER_MS)
#define WIPE_LINE "\r\033[K"

void progress_show(struct progress *progress, const char *format, ...)
{
        uint64_t now_ns = monotonic_ns();

        if (progress->due_ns == 0)
                progress->due_ns = now_ns + FIRST_DELAY_NS;
        if (now_ns < progress->due_ns)
                return;
        progress->due_ns = now_ns + PERIOD_NS;

        size_t width = terminal_width(stderr);
        if (width == 0 || string_equal(getenv("TERM"), "dumb"))
                return;

        CLEANUP(free) char *text = string_format_rest(format);

        CLEANUP(free) char *line = string_printable(text);
        display_shorten(line, width - 1);
        fprintf(stderr, WIPE_LINE "%s", line);
        progress->shown = true;
}

void progress_clear(struct progress *progress)
{
        if (progress->shown)
                fputs(WIPE_LINE, stderr);
        progress->shown = false;
}
