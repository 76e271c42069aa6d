/* What a terminal makes of text. */
#pragma once

#include "proto/util.h"

/* The columns that printable UTF-8 takes. */
size_t display_width(const char *text);
/* Cuts printable text down to that many columns, of which the last three then hold dots. */
void display_shorten(char *text, size_t max_width);

/* 0 if the stream is not a terminal. */
size_t terminal_width(FILE *out);
bool terminal_has_utf8(void);

/* Prints a line that may hold text from users or the system, and a newline. */
void print_line(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* progress.c: one line on stderr, if that is a terminal, that says how far long work has come. */

/* Starts zeroed. */
struct progress {
        uint64_t due_ns;
        bool shown;
};

/* Cheap to call often. Work that is over within a moment shows nothing. */
void progress_show(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);

/* Wipes the line, as is needed before anything else is printed. */
void progress_clear(struct progress *progress);
DEFINE_CLEAR(struct progress, progress_clear)
