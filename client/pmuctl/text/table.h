/* Aligned columns. Any text may go in: it is made printable, and measured as it will show. */
#pragma once

#include "proto/util.h"

enum alignment {
        ALIGN_LEFT,
        ALIGN_RIGHT,
        /* A unit or a word that belongs to the column before it. */
        ALIGN_SUFFIX,
};

struct column {
        char *title;
        /* Fewer than the rows if the last of those lack it. */
        char **cells;
        size_t n_cells;
        enum alignment alignment;
        /* 0 while all its cells are empty, and then it is left out. May be set as a minimum. */
        size_t width;
};

/* Starts zeroed. Begin a row, and add its cells from left to right. The first row makes the
 * columns. */
struct table {
        struct column *columns;
        size_t n_columns;
        size_t n_rows;
        /* The column of the next cell. */
        size_t at;
        /*
         * The first columns, which say what a row is about. If there are any, a table that is too
         * wide for its terminal is printed in parts, each with these columns.
         */
        size_t n_keys;
        /* The titles have been printed, and no column has grown since. */
        bool titled;
};

void table_clear(struct table *table);
DEFINE_CLEAR(struct table, table_clear)

void table_row(struct table *table);
/* NULL is empty. Without any title there is no title row. */
void table_left(struct table *table, const char *title, const char *text);
void table_right(struct table *table, const char *title, const char *text);
void table_suffix(struct table *table, const char *text);
/* These two stand to the left. The first shortens longer text, unless max_width is 0. */
void table_clipped(struct table *table, const char *title, size_t max_width, const char *text);
void table_format(struct table *table, const char *title, const char *format, ...)
        PRINTF_LIKE(3, 4);

/* The row TITLE_ROW is the column's title. */
#define TITLE_ROW SIZE_MAX
const char *column_text(const struct column *column, size_t row);

/* Adds a row to a table of two untitled columns. A NULL value adds nothing. */
void table_pair(struct table *table, const char *key, const char *value);
void table_pair_format(struct table *table, const char *key, const char *format, ...)
        PRINTF_LIKE(3, 4);

/* Prints the rows and drops them, so that more can follow as they come. No rows print nothing. */
void table_print(struct table *table, FILE *out);
/* The same, after an empty line. */
void table_print_section(struct table *table, FILE *out);

/* markdown.c: Markdown as GitHub and GitLab read it. Any text may go in, and stays text. */

/* Writes printable text, with whatever could be taken for markup escaped. */
void markdown_write(FILE *out, const char *text);

/* As table_print_section(), but the table keeps its rows. */
void markdown_print_table(const struct table *table, FILE *out);
