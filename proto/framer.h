/*
 * Finds where one JSON value ends in a stream, and checks it on the way: RFC 8259 to the letter,
 * valid UTF-8, and the limits of a request. json-c lets too much through, and takes hundreds of
 * bytes for each value, so it sees only what has passed here.
 *
 * The verdict does not depend on how the stream is cut up, and no memory is allocated.
 */
#pragma once

#include "proto/error.h"
#include "proto/limits.h"

/* Zero it before each value. */
struct framer {
        /* The bytes passed so far: in the end, the value's size, or where it is broken. */
        size_t size;
        /* Containers count, and keys do not. */
        size_t n_values;
        /* Something valid that json-c would silently change, such as "a NUL character", or NULL. */
        const char *flaw;

        uint8_t expected;
        uint8_t depth;
        bool is_object[LIMIT_REQUEST_DEPTH];
};

/*
 * text is all that has come of the value so far, and may go on past it; is_last says that no more
 * will come. Gives 1 once the value is whole, 0 if more is needed, or fails with `parse` or
 * `limit`.
 */
int framer_scan(struct framer *framer, const char *text, size_t size, bool is_last,
                struct error *err);

/* The size of the whitespace with which text begins. */
size_t framer_skip_space(const char *text, size_t size);

/* From a string's opening quote to just past its closing one. NULL if either is missing. */
static inline char *framer_skip_string(const char *text)
{
        char *quote = *text == '"' ? strchr(text + 1, '"') : NULL;

        for (; quote; quote = strchr(quote + 1, '"')) {
                const char *backslashes = quote;

                while (backslashes[-1] == '\\')
                        backslashes--;
                if ((quote - backslashes) % 2 == 0)
                        return quote + 1;
        }
        return NULL;
}
