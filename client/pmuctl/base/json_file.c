#include "client/pmuctl/base/json_file.h"

#include <fcntl.h>

#include "client/pmuctl/base/memory.h"
#include "proto/framer.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int file_read(const char *path, struct buffer *contents, struct error *err)
{
        CLEANUP(close)
        int fd = string_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : open(path, O_RDONLY | O_CLOEXEC);
        int r = fd < 0 ? -errno : buffer_add_file(contents, fd, LIMIT_REQUEST_BYTES);

        if (r < 0)
                return error_set(err, ERROR_INVALID_PARAMS, "cannot read %s: %s", path,
                                 strerror(-r));
        return 0;
}

static size_t line_at(const char *text, size_t offset)
{
        size_t line = 1;

        for (size_t i = 0; i < offset; i++)
                line += text[i] == '\n';
        return line;
}

/* The members of every object within a value. Each has one colon in the text. */
static size_t count_members(struct json_object *value)
{
        size_t n = 0;

        if (json_object_is_type(value, json_type_array)) {
                for (size_t i = 0; i < json_object_array_length(value); i++)
                        n += count_members(json_object_array_get_idx(value, i));
        } else if (json_object_is_type(value, json_type_object)) {
                json_object_object_foreach(value, key, member) {
                        (void)key;
                        n += 1 + count_members(member);
                }
        }
        return n;
}

static size_t count_colons(const char *text)
{
        bool quoted = false;
        size_t n = 0;

        for (; *text; text++) {
                if (*text == '\\')
                        text++;
                else if (*text == '"')
                        quoted = !quoted;
                else
                        n += *text == ':' && !quoted;
        }
        return n;
}

static int text_check(const char *path, const char *text, size_t size, struct error *err)
{
        struct framer framer = { 0 };

        if (text[framer_skip_space(text, size)] != '{')
                return error_set(err, ERROR_PARSE, "%s does not hold a JSON object", path);
        if (framer_scan(&framer, text, size, true, err) < 0) {
                /* The framer's own hint is about requests. */
                if (err->kind == ERROR_PARSE)
                        error_hint(err, "The file must be plain JSON in UTF-8, without comments or "
                                        "trailing commas.");
                return error_set(err, err->kind, "%s:%zu: %s", path, line_at(text, framer.size),
                                 err->message);
        }
        if (framer.flaw)
                return error_set(err, ERROR_PARSE, "%s holds %s", path, framer.flaw);

        size_t end = framer.size + framer_skip_space(text + framer.size, size - framer.size);
        if (end < size)
                return error_set(err, ERROR_PARSE, "%s:%zu: text follows the JSON object", path,
                                 line_at(text, end));
        return 0;
}

int json_file_read(const char *path, struct json_object **ret, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer contents = { 0 };

        int r = file_read(path, &contents, err);
        if (r < 0)
                return r;
        if (strncmp(contents.data, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
                buffer_drop_front(&contents, strlen(BYTE_ORDER_MARK));

        r = text_check(path, contents.data, contents.size, err);
        if (r < 0)
                return r;

        CLEANUP_JSON struct json_object *object = json_tokener_parse(contents.data);
        if (!object)
                return error_set(err, ERROR_LIMIT, "%s is nested too deeply", path);
        /* json-c would silently keep the last. */
        if (count_members(object) != count_colons(contents.data))
                return error_set(err, ERROR_PARSE, "%s has the same key twice in one object", path);

        *ret = steal(object);
        return 0;
}
