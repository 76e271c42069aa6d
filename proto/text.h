/* Text that comes from users and from the system, where any bytes may stand. */
#pragma once

#include "proto/buffer.h"
#include "proto/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the valid UTF-8 character at the start of text, or 0. Stores its code point. */
size_t utf8_decode(const char *text, size_t size, uint32_t *ret);

/* Adds text for a terminal or a log: controls and invalid bytes become \xNN. */
void text_add_printable(struct buffer *buffer, const char *text);

/* Finds the name that a mistyped word was meant to be. Set word, and zero the rest. */
struct near_miss {
        const char *word;
        /* Empty while no candidate is close enough. */
        char best[128];
        size_t distance;
};

void near_miss_consider(struct near_miss *miss, const char *candidate);

/* Sets the hint to that name, or else to `otherwise` if that is not NULL. */
void near_miss_hint(const struct near_miss *miss, const char *otherwise, struct error *err);
