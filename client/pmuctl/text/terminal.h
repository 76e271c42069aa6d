/* What a terminal makes of text. */
#pragma once

#include <stdio.h>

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
