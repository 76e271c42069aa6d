#include "proto/json_document.h"

#include "proto/framer.h"
#include "proto/text.h"

static size_t count_values(json_object *value)
{
        size_t n = 1;

        if (json_object_is_type(value, json_type_array)) {
                for (size_t i = 0; i < json_object_array_length(value); i++)
                        n += count_values(json_object_array_get_idx(value, i));
        } else if (json_object_is_type(value, json_type_object)) {
                json_object_object_foreach(value, key, member) {
                        (void)key;
                        n += count_values(member);
                }
        }
        return n;
}

bool json_lost_a_key(json_object *value, size_t n_values)
{
        return count_values(value) != n_values;
}

static size_t line_at(const char *text, size_t offset)
{
        size_t line = 1;

        for (size_t i = 0; i < offset; i++)
                line += text[i] == '\n';
        return line;
}

/* Why a text does not begin with an object. Its first character, if it has one, is at start. */
static const char *describe_start(const char *text, size_t size, size_t start, struct error *err)
{
        if (start == size) {
                error_hint(err, "It must hold one JSON object.");
                return "the file is empty";
        }
        if (text[start] == '/' || text[start] == '#') {
                error_hint(err, "JSON has no comments. Remove them.");
                return "the file begins with a comment";
        }
        return "the file does not hold a JSON object";
}

/* With or without a byte order mark. JSON begins in ASCII, so its first units have zero bytes. */
static const char *wide_encoding(const char *text, size_t size)
{
        if (size >= 4 && (!memcmp(text, "\0\0", 2) || !memcmp(text + 2, "\0\0", 2)))
                return "UTF-32";
        if (size >= 2 &&
            (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2) || !text[0] != !text[1]))
                return "UTF-16";
        return NULL;
}

static int document_check(struct framer *framer, const char *origin, const char *text, size_t size,
                          struct error *err)
{
        size_t start = framer_skip_space(text, size);

        if (wide_encoding(text, size)) {
                error_hint(err, "Save the file as UTF-8.");
                return error_set(err, ERROR_PARSE, "%s: the file is in %s", origin,
                                 wide_encoding(text, size));
        }
        if (start == size || text[start] != '{') {
                const char *cause = describe_start(text, size, start, err);

                return error_set(err, ERROR_PARSE, "%s:%zu: %s", origin, line_at(text, start),
                                 cause);
        }
        if (framer_scan(framer, text, size, true, err) < 0) {
                /* The framer's own hint is about requests. */
                if (err->kind == ERROR_PARSE)
                        error_hint(err, "The file must be plain JSON in UTF-8, without comments or "
                                        "trailing commas.");
                return error_set(err, err->kind, "%s:%zu: %s", origin, line_at(text, framer->size),
                                 err->message);
        }
        if (framer->flaw)
                return error_set(err, ERROR_PARSE, "%s: it holds %s", origin, framer->flaw);

        size_t end = framer->size + framer_skip_space(text + framer->size, size - framer->size);
        if (end < size)
                return error_set(err, ERROR_PARSE, "%s:%zu: text follows the JSON object", origin,
                                 line_at(text, end));
        return 0;
}

int json_document_parse(json_object **ret, const char *origin, const char *text, size_t size,
                        struct error *err)
{
        size_t mark_size = strlen(BYTE_ORDER_MARK);
        struct framer framer = { 0 };

        if (size >= mark_size && memcmp(text, BYTE_ORDER_MARK, mark_size) == 0) {
                text += mark_size;
                size -= mark_size;
        }

        int r = document_check(&framer, origin, text, size, err);
        if (r < 0)
                return r;

        json_tokener *tokener = json_tokener_new_ex(LIMIT_REQUEST_DEPTH + 1);
        if (!tokener)
                return error_no_memory(err);
        json_object *object = json_tokener_parse_ex(tokener, text, (int)size);
        json_tokener_free(tokener);
        if (!object)
                return error_no_memory(err);

        if (json_lost_a_key(object, framer.n_values)) {
                json_object_put(object);
                return error_set(err, ERROR_PARSE, "%s: an object has the same key twice", origin);
        }
        *ret = object;
        return 0;
}
