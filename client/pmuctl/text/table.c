#include "client/pmuctl/text/table.h"

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/text/terminal.h"

static void drop_cells(struct table *table)
{
        for (size_t i = 0; i < table->n_cells; i++)
                free(table->cells[i]);
        free(steal(table->cells));
        table->n_cells = 0;
}

void table_clear(struct table *table)
{
        drop_cells(table);
        for (size_t i = 0; i < table->n_columns; i++)
                free(table->columns[i].title);
        free(table->columns);
        *table = (struct table){ 0 };
}

struct column *table_column(struct table *table, const char *title, enum alignment alignment)
{
        struct column *column = allocated(ARRAY_APPEND(table->columns, table->n_columns));

        column->title = string_printable(title);
        column->alignment = alignment;
        return column;
}

void table_cell(struct table *table, const char *text)
{
        struct column *column = &table->columns[table->n_cells % table->n_columns];
        char *cell = string_printable(text);

        display_shorten(cell, column->max_width);
        *allocated(ARRAY_APPEND(table->cells, table->n_cells)) = cell;
        if (!cell[0])
                return;

        size_t cell_width = display_width(cell), title_width = display_width(column->title);
        if (MAX(cell_width, title_width) > column->width) {
                column->width = MAX(cell_width, title_width);
                table->titled = false;
        }
}

void table_cell_format(struct table *table, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        CLEANUP(free) char *text = string_format_list(format, arguments);
        va_end(arguments);

        table_cell(table, text);
}

void table_pair(struct table *table, const char *key, const char *value)
{
        while (table->n_columns < 2)
                table_column(table, NULL, ALIGN_LEFT);
        if (!value)
                return;
        table_cell(table, key);
        table_cell(table, value);
}

void table_pair_format(struct table *table, const char *key, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        CLEANUP(free) char *value = string_format_list(format, arguments);
        va_end(arguments);
        table_pair(table, key, value);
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

/* NULL cells are the titles. Spaces are owed until text follows, so that no line ends in one. */
static void print_row(const struct table *table, struct part part, char *const *cells, FILE *out)
{
        size_t owed = 0;
        bool begun = false, printed = false;

        for (size_t i = 0; i < part.end; i++) {
                const struct column *column = &table->columns[i];
                const char *text = cells ? cells[i] : column->title;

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

        if (table->n_cells == 0)
                return;

        do {
                if (part.end > table->n_keys)
                        fputc('\n', out);
                part = (struct part){ part.end, part_end(table, part.end, max_width ?: SIZE_MAX) };

                if (!table->titled)
                        print_row(table, part, NULL, out);
                for (size_t i = 0; i + table->n_columns <= table->n_cells; i += table->n_columns)
                        print_row(table, part, table->cells + i, out);
        } while (part.end < table->n_columns);

        table->titled = true;
        drop_cells(table);
}

void table_print_section(struct table *table, FILE *out)
{
        if (table->n_cells > 0)
                fputc('\n', out);
        table_print(table, out);
}
