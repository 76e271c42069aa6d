#include "client/pmuctl/text/markdown.h"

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

/* NULL cells are the titles. */
static void print_row(const struct table *table, char *const *cells, FILE *out)
{
        for (size_t i = 0; i < table->n_columns; i++) {
                const char *text = cells ? cells[i] : table->columns[i].title;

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
        if (table->n_cells == 0)
                return;

        fputc('\n', out);
        print_row(table, NULL, out);
        for (size_t i = 0; i < table->n_columns; i++)
                if (begins_cell(&table->columns[i]))
                        fputs(table->columns[i].alignment == ALIGN_RIGHT ? "|---:" : "|---", out);
        fputs("|\n", out);
        for (size_t i = 0; i + table->n_columns <= table->n_cells; i += table->n_columns)
                print_row(table, table->cells + i, out);
}
