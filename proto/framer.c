/*
 * Each step takes one whole token, or one character of a string, or else waits for more. Only
 * strings are long, so waiting never makes much be read twice.
 */
#include "proto/framer.h"

#include <ctype.h>

#include "proto/text.h"

enum expected {
        EXPECT_VALUE,
        EXPECT_VALUE_OR_END,
        EXPECT_KEY,
        EXPECT_KEY_OR_END,
        EXPECT_COLON,
        EXPECT_COMMA_OR_END,
        EXPECT_REST_OF_KEY,
        EXPECT_REST_OF_STRING,
        EXPECT_NOTHING,
};

enum {
        /* What a step gives, unless it fails. */
        STEP_WAIT = 0,
        STEP_TAKEN = 1,

        MAX_NUMBER_BYTES = 400,
        UNICODE_ESCAPE_BYTES = 6,
};

/* The text that is not yet passed. */
struct scan {
        struct framer *framer;
        const char *at;
        size_t left;
        bool is_last;
        struct error *err;
};

static int advance(struct scan *scan, size_t size)
{
        scan->framer->size += size;
        scan->at += size;
        scan->left -= size;
        return STEP_TAKEN;
}

static int take(struct scan *scan, size_t size, enum expected next)
{
        scan->framer->expected = next;
        return advance(scan, size);
}

static int take_value(struct scan *scan, size_t size)
{
        return take(scan, size, scan->framer->depth > 0 ? EXPECT_COMMA_OR_END : EXPECT_NOTHING);
}

static int broken(struct scan *scan, const char *what)
{
        error_hint(scan->err, "Send JSON in UTF-8, such as "
                              "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"rpc.discover\"}.");
        return error_set(scan->err, ERROR_PARSE, "invalid JSON at byte %zu: %s",
                         scan->framer->size + 1, what);
}

static int over_limit(struct scan *scan, int limit, const char *what)
{
        error_hint(scan->err, "Split it into smaller requests.");
        return error_set(scan->err, ERROR_LIMIT, "the request has more than %d %s", limit, what);
}

size_t framer_skip_space(const char *text, size_t size)
{
        size_t i = 0;

        while (i < size &&
               (text[i] == ' ' || text[i] == '\n' || text[i] == '\r' || text[i] == '\t'))
                i++;
        return i;
}

/* The code unit of the \uXXXX at offset, -EAGAIN if it is cut short, or -EINVAL. */
static int unicode_escape(const struct scan *scan, size_t offset)
{
        int unit = 0;

        for (size_t i = 0; i < UNICODE_ESCAPE_BYTES; i++) {
                if (offset + i == scan->left)
                        return -EAGAIN;

                unsigned char c = scan->at[offset + i];
                if (i < 2 ? c != (unsigned char)"\\u"[i] : !isxdigit(c))
                        return -EINVAL;
                if (i >= 2)
                        unit = unit * 16 + (isdigit(c) ? c - '0' : (c | 0x20) - 'a' + 10);
        }
        return unit;
}

static int step_escape(struct scan *scan)
{
        if (scan->left > 1 && scan->at[1] && strchr("\"\\/bfnrt", scan->at[1]))
                return advance(scan, 2);

        int unit = unicode_escape(scan, 0);
        if (unit < 0)
                return unit == -EAGAIN ? STEP_WAIT : broken(scan, "an unknown escape");

        if (unit >= 0xd800 && unit < 0xdc00) {
                int low = unicode_escape(scan, UNICODE_ESCAPE_BYTES);
                if (low == -EAGAIN)
                        return STEP_WAIT;
                if (low >= 0xdc00 && low < 0xe000)
                        return advance(scan, 2 * UNICODE_ESCAPE_BYTES);
        }
        if (unit >= 0xd800 && unit < 0xe000)
                scan->framer->flaw = "half of a surrogate pair";
        if (unit == 0)
                scan->framer->flaw = "a NUL character";
        return advance(scan, UNICODE_ESCAPE_BYTES);
}

static int step_multibyte(struct scan *scan)
{
        uint32_t point;
        size_t length = utf8_decode(scan->at, scan->left, &point);

        if (length > 0)
                return advance(scan, length);

        for (size_t i = 1; i < scan->left; i++)
                if (i == 3 || (scan->at[i] & 0xc0) != 0x80)
                        return broken(scan, "bytes that are not UTF-8");
        return STEP_WAIT;
}

static int step_string(struct scan *scan)
{
        const uint8_t *bytes = (const uint8_t *)scan->at;
        size_t n = 0;

        while (n < scan->left && bytes[n] >= ' ' && bytes[n] < 0x80 && bytes[n] != '"' &&
               bytes[n] != '\\')
                n++;
        if (n > 0)
                return advance(scan, n);

        if (bytes[0] == '\\')
                return step_escape(scan);
        if (bytes[0] < ' ')
                return broken(scan, "a line break or control character in a string");
        if (bytes[0] != '"')
                return step_multibyte(scan);
        if (scan->framer->expected == EXPECT_REST_OF_KEY)
                return take(scan, 1, EXPECT_COLON);
        return take_value(scan, 1);
}

static bool skip_digits(const char **text)
{
        const char *first = *text;

        while (isdigit((unsigned char)**text))
                ++*text;
        return *text > first;
}

static bool number_is_valid(const char *text)
{
        text += *text == '-';
        if (*text == '0')
                text++;
        else if (!skip_digits(&text))
                return false;

        if (*text == '.') {
                text++;
                if (!skip_digits(&text))
                        return false;
        }
        if (*text == 'e' || *text == 'E') {
                text += text[1] == '+' || text[1] == '-' ? 2 : 1;
                if (!skip_digits(&text))
                        return false;
        }
        return !*text;
}

static bool integer_overflows(const char *text, size_t size)
{
        const char *extreme = *text == '-' ? "-9223372036854775808" : "18446744073709551615";

        if (size < strlen(extreme) || strpbrk(text, ".eE"))
                return false;
        return size > strlen(extreme) || strcmp(text, extreme) > 0;
}

/* A number, true, false or null. */
static int step_word(struct scan *scan)
{
        char word[MAX_NUMBER_BYTES + 1];
        size_t n = 0;

        for (; n < scan->left; n++) {
                char c = scan->at[n];

                if ((c & 0x80) || !(isalnum(c) || c == '-' || c == '+' || c == '.'))
                        break;
                if (n == MAX_NUMBER_BYTES)
                        return broken(scan, "a word or number of more than 400 characters");
                word[n] = c;
        }
        if (n == scan->left && !scan->is_last)
                return STEP_WAIT;
        word[n] = '\0';

        if (number_is_valid(word)) {
                if (integer_overflows(word, n))
                        scan->framer->flaw = "an integer that does not fit in 64 bits";
        } else if (!string_equal(word, "true") && !string_equal(word, "false") &&
                   !string_equal(word, "null")) {
                return broken(scan, "expected a value");
        }
        return take_value(scan, n);
}

static int step_open(struct scan *scan, bool is_object)
{
        struct framer *framer = scan->framer;

        if (framer->depth == LIMIT_REQUEST_DEPTH)
                return over_limit(scan, LIMIT_REQUEST_DEPTH, "levels");
        framer->is_object[framer->depth++] = is_object;
        return take(scan, 1, is_object ? EXPECT_KEY_OR_END : EXPECT_VALUE_OR_END);
}

static int step_close(struct scan *scan)
{
        scan->framer->depth--;
        return take_value(scan, 1);
}

static int step_value(struct scan *scan)
{
        int r;

        if (*scan->at == '{' || *scan->at == '[')
                r = step_open(scan, *scan->at == '{');
        else if (*scan->at == '"')
                r = take(scan, 1, EXPECT_REST_OF_STRING);
        else
                r = step_word(scan);

        if (r == STEP_TAKEN && ++scan->framer->n_values > LIMIT_REQUEST_VALUES)
                return over_limit(scan, LIMIT_REQUEST_VALUES, "values");
        return r;
}

static int step_comma(struct scan *scan)
{
        bool in_object = scan->framer->is_object[scan->framer->depth - 1];

        if (*scan->at == ',')
                return take(scan, 1, in_object ? EXPECT_KEY : EXPECT_VALUE);
        if (*scan->at == (in_object ? '}' : ']'))
                return step_close(scan);
        return broken(scan, in_object ? "expected ',' or '}'" : "expected ',' or ']'");
}

static int step(struct scan *scan)
{
        enum expected expected = scan->framer->expected;
        char c = *scan->at;

        if (expected == EXPECT_REST_OF_KEY || expected == EXPECT_REST_OF_STRING)
                return step_string(scan);

        size_t n_spaces = framer_skip_space(scan->at, scan->left);
        if (n_spaces > 0)
                return advance(scan, n_spaces);

        if ((expected == EXPECT_KEY_OR_END && c == '}') ||
            (expected == EXPECT_VALUE_OR_END && c == ']'))
                return step_close(scan);

        switch (expected) {
        case EXPECT_KEY:
        case EXPECT_KEY_OR_END:
                return c == '"' ? take(scan, 1, EXPECT_REST_OF_KEY)
                                : broken(scan, "expected a key in double quotes");
        case EXPECT_COLON:
                return c == ':' ? take(scan, 1, EXPECT_VALUE) : broken(scan, "expected ':'");
        case EXPECT_COMMA_OR_END:
                return step_comma(scan);
        default:
                return step_value(scan);
        }
}

int framer_scan(struct framer *framer, const char *text, size_t size, bool is_last,
                struct error *err)
{
        struct scan scan = {
                .framer = framer,
                .at = text + framer->size,
                .left = MIN(size, LIMIT_REQUEST_BYTES) - framer->size,
                .is_last = is_last && size <= LIMIT_REQUEST_BYTES,
                .err = err,
        };
        int r = STEP_TAKEN;

        while (r == STEP_TAKEN && scan.left > 0 && framer->expected != EXPECT_NOTHING)
                r = step(&scan);

        if (r < 0)
                return r;
        if (framer->expected == EXPECT_NOTHING)
                return 1;
        if (size > LIMIT_REQUEST_BYTES)
                return over_limit(&scan, LIMIT_REQUEST_BYTES, "bytes");
        return is_last ? broken(&scan, "the text ends too soon") : 0;
}
