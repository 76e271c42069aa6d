#include "client/pmuctl/text/table.h"

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/text/terminal.h"

static void drop_rows(struct table *table)
{
        for (size_t i = 0; i < table->n_columns; i++) {
                struct column *column = &table->columns[i];

                while (column->n_cells > 0)
                        free(column->cells[--column->n_cells]);
        }
        table->n_rows = 0;
}

void table_clear(struct table *table)
{
        drop_rows(table);
        for (size_t i = 0; i < table->n_columns; i++) {
                free(table->columns[i].title);
                free(table->columns[i].cells);
        }
        free(table->columns);
        *table = (struct table){ 0 };
}

void table_row(struct table *table)
{
        table->n_rows++;
        table->at = 0;
}

static void add_cell(struct table *table, const char *title, enum alignment alignment,
                     size_t max_width, const char *text)
{
        if (table->at == table->n_columns)
                *allocated(ARRAY_APPEND(table->columns, table->n_columns)) =
                        (struct column){ string_printable(title), .alignment = alignment };

        struct column *column = &table->columns[table->at++];
        char *cell = string_printable(text);

        display_shorten(cell, max_width);
        while (column->n_cells < table->n_rows)
                allocated(ARRAY_APPEND(column->cells, column->n_cells));
        column->cells[table->n_rows - 1] = cell;
        if (!cell[0])
                return;

        size_t cell_width = display_width(cell), title_width = display_width(column->title);
        if (MAX(cell_width, title_width) > column->width) {
                column->width = MAX(cell_width, title_width);
                table->titled = false;
        }
}

void table_left(struct table *table, const char *title, const char *text)
{
        add_cell(table, title, ALIGN_LEFT, 0, text);
}

void table_right(struct table *table, const char *title, const char *text)
{
        add_cell(table, title, ALIGN_RIGHT, 0, text);
}

void table_suffix(struct table *table, const char *text)
{
        add_cell(table, NULL, ALIGN_SUFFIX, 0, text);
}

void table_clipped(struct table *table, const char *title, size_t max_width, const char *text)
{
        add_cell(table, title, ALIGN_LEFT, max_width, text);
}

void table_format(struct table *table, const char *title, const char *format, ...)
{
        CLEANUP(free) char *text = string_format_rest(format);

        table_left(table, title, text);
}

void table_pair(struct table *table, const char *key, const char *value)
{
        if (!value)
                return;
        table_row(table);
        table_left(table, NULL, key);
        table_left(table, NULL, value);
}

void table_pair_format(struct table *table, const char *key, const char *format, ...)
{
        CLEANUP(free) char *value = string_format_rest(format);
        table_pair(table, key, value);
}

const char *column_text(const struct column *column, size_t row)
{
        return row == TITLE_ROW        ? column->title
               : row < column->n_cells ? column->cells[row] ?: ""
                                       : "";
}

static size_t gap_before(const struct column *column)
{
        return column->alignment == ALIGN_SUFFIX ? 1 : 2;
}

/* The keys, and the columns from first up to end. */
struct part {
        size_t first;
        size_t end;
};

/* Spaces are owed until text follows, so that no line ends in one. */
static void print_row(const struct table *table, struct part part, size_t row, FILE *out)
{
        size_t owed = 0;
        bool begun = false, printed = false;

        for (size_t i = 0; i < part.end; i++) {
                const struct column *column = &table->columns[i];
                const char *text = column_text(column, row);

                if (column->width == 0 || (i >= table->n_keys && i < part.first))
                        continue;

                size_t width = display_width(text);
                size_t padding = column->width - MIN(width, column->width);
                bool right = column->alignment == ALIGN_RIGHT;

                owed += (begun ? gap_before(column) : 0) + (right ? padding : 0);
                begun = true;
                if (text[0]) {
                        fprintf(out, "%*s%s", (int)owed, "", text);
                        printed = true;
                        owed = 0;
                }
                owed += right ? 0 : padding;
        }
        if (printed)
                fputc('\n', out);
}

/* A part has at least one column with its suffixes, however narrow the terminal. */
static size_t part_end(const struct table *table, size_t first, size_t max_width)
{
        size_t width = 0, end = first;

        for (size_t i = 0; i < table->n_columns; i++) {
                const struct column *column = &table->columns[i];

                if (i >= table->n_keys && i < first)
                        continue;
                if (i > first && column->alignment != ALIGN_SUFFIX)
                        end = i;
                if (column->width > 0)
                        width += (width > 0 ? gap_before(column) : 0) + column->width;
                if (width > max_width && end > first)
                        return end;
        }
        return table->n_columns;
}

void table_print(struct table *table, FILE *out)
{
        size_t max_width = table->n_keys > 0 ? terminal_width(out) : 0;
        struct part part = { .end = table->n_keys };

        if (table->n_rows == 0)
                return;

        do {
                if (part.end > table->n_keys)
                        fputc('\n', out);
                part = (struct part){ part.end, part_end(table, part.end, max_width ?: SIZE_MAX) };

                if (!table->titled)
                        print_row(table, part, TITLE_ROW, out);
                for (size_t row = 0; row < table->n_rows; row++)
                        print_row(table, part, row, out);
        } while (part.end < table->n_columns);

        table->titled = true;
        drop_rows(table);
}

void table_print_section(struct table *table, FILE *out)
{
        if (table->n_rows > 0)
                fputc('\n', out);
        table_print(table, out);
}
