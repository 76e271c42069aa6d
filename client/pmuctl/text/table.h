/* Aligned columns. Any text may go in: it is made printable, and measured as it will show. */
#pragma once

#include <stdio.h>

#include "proto/util.h"

enum alignment {
        ALIGN_LEFT,
        ALIGN_RIGHT,
        /* A unit or a word that belongs to the column before it. */
        ALIGN_SUFFIX,
};

struct column {
        char *title;
        enum alignment alignment;
        /* 0 while all its cells are empty, and then it is left out. May be set as a minimum. */
        size_t width;
        /* Longer cells are shortened. 0: never. */
        size_t max_width;
};

/* Starts zeroed. Add all columns, then the cells row by row. */
struct table {
        struct column *columns;
        size_t n_columns;
        char **cells;
        size_t n_cells;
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

/* The column may be adjusted until the next is added. Without any title there is no title row. */
struct column *table_column(struct table *table, const char *title, enum alignment alignment);
/* NULL is empty. */
void table_cell(struct table *table, const char *text);
void table_cell_format(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a row to a table of two untitled columns, which it makes. A NULL value adds nothing. */
void table_pair(struct table *table, const char *key, const char *value);
void table_pair_format(struct table *table, const char *key, const char *format, ...)
        PRINTF_LIKE(3, 4);

/* Prints the rows and drops them, so that more can follow as they come. No rows print nothing. */
void table_print(struct table *table, FILE *out);
/* The same, after an empty line. */
void table_print_section(struct table *table, FILE *out);
