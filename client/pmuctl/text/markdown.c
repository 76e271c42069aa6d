#include "client/pmuctl/text/table.h"

#include <ctype.h>

static bool is_word(char c)
{
        return isalnum((unsigned char)c);
}

void markdown_write(FILE *out, const char *text)
{
        for (const char *c = text; *c; c++) {
                bool in_word = c > text && is_word(c[-1]);

                if (strchr("\\`*[]<>|&~$#", *c) || (*c == '_' && !(in_word && is_word(c[1]))))
                        fputc('\\', out);
                fputc(*c, out);
                /* No backslash keeps "@name" from notifying somebody. A zero-width space does. */
                if (*c == '@' && !in_word)
                        fputs("&#8203;", out);
        }
}

/* A suffix shares the cell of the column before it, and empty columns are left out. */
static bool begins_cell(const struct column *column)
{
        return column->width > 0 && column->alignment != ALIGN_SUFFIX;
}

static void print_row(const struct table *table, size_t row, FILE *out)
{
        for (size_t i = 0; i < table->n_columns; i++) {
                const char *text = column_text(&table->columns[i], row);

                if (begins_cell(&table->columns[i]))
                        fputs("| ", out);
                if (table->columns[i].width > 0 && text[0]) {
                        markdown_write(out, text);
                        fputc(' ', out);
                }
        }
        fputs("|\n", out);
}

void markdown_print_table(const struct table *table, FILE *out)
{
        if (table->n_rows == 0)
                return;

        fputc('\n', out);
        print_row(table, TITLE_ROW, out);
        for (size_t i = 0; i < table->n_columns; i++)
                if (begins_cell(&table->columns[i]))
                        fputs(table->columns[i].alignment == ALIGN_RIGHT ? "|---:" : "|---", out);
        fputs("|\n", out);
        for (size_t row = 0; row < table->n_rows; row++)
                print_row(table, row, out);
}
