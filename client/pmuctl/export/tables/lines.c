/* The formats that give one table, a row to a line: CSV and JSON Lines. */
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/export/tables/tables.h"
#include "proto/json_writer.h"
#include "proto/text.h"

struct lines {
        struct destination *destination;
        struct buffer line;
        struct buffer scratch;
};

static int line_end(struct lines *lines, struct error *err)
{
        buffer_add_text(&lines->line, "\n");
        return destination_drain(lines->destination, &lines->line, err);
}

static void cell_put(struct json_writer *json, const char *key, const struct cell *cell)
{
        if (cell->type == CELL_TEXT)
                json_put_string(json, key, cell->text);
        else if (cell->type == CELL_INTEGER)
                json_put_u64(json, key, cell->integer);
        else if (cell->type == CELL_REAL)
                json_put_double(json, key, cell->real);
        else
                json_put_null(json, key);
}

/* Quotes alone do not stop a spreadsheet from running a formula. A leading apostrophe does. */
static bool looks_like_formula(const char *text)
{
        text += strspn(text, " ");
        return *text && strchr("=+-@", *text);
}

/* Nearly all text is printable as it is. */
static const char *printable(const char *text, struct buffer *scratch)
{
        const char *end = text;

        while (*end >= ' ' && *end <= '~')
                end++;
        if (!*end)
                return text;

        buffer_resize(scratch, 0);
        text_add_printable(scratch, text);
        return allocated(scratch->failed ? NULL : scratch->data);
}

static void csv_add_text(struct lines *lines, const char *text)
{
        const char *safe = printable(text, &lines->scratch);
        bool needs_quotes = strpbrk(safe, ",;\"");
        char *end = allocated(buffer_reserve(&lines->line, 2 * strlen(safe) + strlen("\"'\"")));

        if (needs_quotes)
                *end++ = '"';
        if (looks_like_formula(text))
                *end++ = '\'';
        for (; *safe; safe++) {
                /* A quote is doubled, without a branch that a stack's quotes would mislead. */
                end[0] = end[1] = *safe;
                end += 1 + (*safe == '"');
                /* Where the list separator is a semicolon, a cell begins after each one. */
                if (*safe == ';' && looks_like_formula(safe + 1))
                        *end++ = '\'';
        }
        if (needs_quotes)
                *end++ = '"';
        buffer_resize(&lines->line, (size_t)(end - lines->line.data));
}

static int csv_add_row(const struct export_table *table, const struct cell *cells, void *context,
                       struct error *err)
{
        struct lines *lines = context;

        for (size_t i = 0; table->columns[i].name; i++) {
                if (i > 0)
                        buffer_add_text(&lines->line, ",");
                if (cells[i].type == CELL_TEXT)
                        csv_add_text(lines, cells[i].text);
                else if (cells[i].type != CELL_NULL)
                        cell_put(&(struct json_writer){ &lines->line }, NULL, &cells[i]);
        }
        return line_end(lines, err);
}

static int jsonl_add_row(const struct export_table *table, const struct cell *cells, void *context,
                         struct error *err)
{
        struct lines *lines = context;
        struct json_writer json = { &lines->line };

        json_begin_object(&json, NULL);
        for (size_t i = 0; table->columns[i].name; i++)
                cell_put(&json, table->columns[i].name, &cells[i]);
        json_end_object(&json);
        return line_end(lines, err);
}

static int lines_export(struct export *export, row_handler *add_row, bool has_header,
                        struct error *err)
{
        const struct export_table *table = export->table;
        struct lines lines = { &export->destination };
        struct cell names[TABLE_MAX_COLUMNS];

        for (size_t i = 0; table->columns[i].name; i++)
                names[i] = (struct cell){ CELL_TEXT, .text = table->columns[i].name };

        int r = has_header ? add_row(table, names, &lines, err) : 0;
        if (r == 0)
                r = rows_of_table(table, &export->source, add_row, &lines, err);

        buffer_clear(&lines.line);
        buffer_clear(&lines.scratch);
        return r;
}

int csv_export(struct export *export, struct error *err)
{
        return lines_export(export, csv_add_row, true, err);
}

int jsonl_export(struct export *export, struct error *err)
{
        return lines_export(export, jsonl_add_row, false, err);
}
