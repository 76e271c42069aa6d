/*
 * inih splits a line into key, value and comment. It is fed by a reader of our own, because it
 * would split a long line, cut a heading at 49 bytes and pass over an empty section, all silently.
 */
#include "daemon/config/ini_file.h"

#include <ctype.h>
#include <ini.h>

#include "proto/text.h"

#define SPACES " \t"
#define COMMENT_MARKS ";#"

enum {
        NO_BREAK_SPACE = 0xa0,
        ZERO_WIDTH_NO_BREAK_SPACE = 0xfeff,
};

struct line_reader {
        struct ini_file *file;
        const char *at;
        const char *end;
        struct error *err;
        int result;
};

char *ini_trim(char *text)
{
        text += strspn(text, SPACES);

        size_t size = strlen(text);
        while (size > 0 && strchr(SPACES, text[size - 1]))
                size--;
        if (size >= 2 && (*text == '"' || *text == '\'') &&
            memchr(text + 1, *text, size - 1) == text + size - 1) {
                text++;
                size -= 2;
        }
        text[size] = '\0';
        return text;
}

char *ini_lower(char *text)
{
        for (char *c = text; *c; c++)
                *c = (char)tolower((unsigned char)*c);
        return text;
}

static bool starts_comment(const char *line, size_t size, char c)
{
        return c && strchr(COMMENT_MARKS, c) && (size == 0 || strchr(SPACES, line[size - 1]));
}

/* Copies the next line without its indentation, end and comment, which need not be UTF-8. */
static int take_line(struct line_reader *reader, char *line)
{
        bool in_comment = false;
        size_t size = 0;

        while (reader->at < reader->end && *reader->at != '\n' && *reader->at != '\r') {
                uint32_t point = 0;
                size_t length = utf8_decode(reader->at, (size_t)(reader->end - reader->at), &point);

                in_comment |= starts_comment(line, size, *reader->at);
                if (!*reader->at || (length == 0 && !in_comment)) {
                        error_hint(reader->err, "Save the file as UTF-8.");
                        return error_set(reader->err, ERROR_PARSE, "this line is not UTF-8 text");
                }
                if (size + length > INI_MAX_LINE_BYTES) {
                        error_hint(reader->err,
                                   "A list may be spread over lines with the same key.");
                        return error_set(reader->err, ERROR_LIMIT,
                                         "this line is longer than %d bytes", INI_MAX_LINE_BYTES);
                }

                bool is_space = point == ' ' || point == '\t' || point == NO_BREAK_SPACE;
                if (!in_comment && is_space && size > 0)
                        line[size++] = ' ';
                else if (!in_comment && !is_space && point != ZERO_WIDTH_NO_BREAK_SPACE)
                        size = (size_t)((char *)mempcpy(line + size, reader->at, length) - line);
                reader->at += MAX(length, 1);
        }
        line[size] = '\0';

        if (reader->at < reader->end && *reader->at == '\r')
                reader->at++;
        if (reader->at < reader->end && *reader->at == '\n')
                reader->at++;
        return 0;
}

static int take_heading(struct line_reader *reader, char *line)
{
        char *last = line + strlen(ini_trim(line)) - 1;

        if (*last != ']') {
                error_hint(reader->err, "A heading stands alone on its line, as in [access].");
                return error_set(reader->err, ERROR_PARSE, "this heading does not end in ']'");
        }

        *last = '\0';
        int r = reader->file->on_section(reader->file, ini_trim(line + 1), reader->err);
        *line = '\0';
        return r;
}

static char *read_line(char *line, int room, void *context)
{
        struct line_reader *reader = context;

        if (reader->at == reader->end)
                return NULL;

        reader->file->line++;
        reader->result = take_line(reader, line);
        if (reader->result >= 0 && *line == '[')
                reader->result = take_heading(reader, line);
        return reader->result < 0 ? NULL : line;
}

static int on_pair(void *context, const char *section, const char *name, const char *value)
{
        struct line_reader *reader = context;
        CLEANUP(free) char *key = strdup(name);
        CLEANUP(free) char *text = strdup(value);

        if (!key || !text) {
                reader->result = error_no_memory(reader->err);
                return false;
        }

        for (char *hyphen = key; (hyphen = strchr(hyphen, '-'));)
                *hyphen = '_';
        reader->result =
                reader->file->on_value(reader->file, ini_lower(key), ini_trim(text), reader->err);
        return reader->result >= 0;
}

int ini_file_parse(struct ini_file *file, const char *text, size_t size, struct error *err)
{
        struct line_reader reader = { .file = file, .at = text, .end = text + size, .err = err };

        /* Debian's build of inih takes its options at run time. */
        ini_max_line = INI_MAX_LINE_BYTES + (int)sizeof("\r\n");
        ini_stop_on_first_error = true;

        file->line = 0;
        int failed_line = ini_parse_stream(read_line, &reader, on_pair, &reader);
        if (reader.result < 0 || failed_line == 0)
                return reader.result;

        error_hint(err, "To go on with a list, repeat its key. A comment begins with '#' or ';'.");
        return error_set(err, ERROR_PARSE, "expected 'key = value' or '[section]'");
}
