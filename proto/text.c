#include "proto/text.h"

#include <ctype.h>

size_t utf8_decode(const char *text, size_t size, uint32_t *ret)
{
        static const uint32_t lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
        const uint8_t *bytes = (const uint8_t *)text;

        if (size == 0)
                return 0;
        if (bytes[0] < 0x80) {
                *ret = bytes[0];
                return 1;
        }

        size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
        if (length < 2 || length > 4 || length > size)
                return 0;

        uint32_t point = bytes[0] & (0x7fU >> length);
        for (size_t i = 1; i < length; i++) {
                if ((bytes[i] & 0xc0) != 0x80)
                        return 0;
                point = point << 6 | (bytes[i] & 0x3f);
        }
        if (point < lowest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
                return 0;

        *ret = point;
        return length;
}

static bool is_control(uint32_t point)
{
        /* The last two ranges reorder the text around them. */
        return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
               (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

void text_add_printable(struct buffer *buffer, const char *text)
{
        for (const char *end = text + strlen(text); text < end;) {
                uint32_t point;
                size_t length = utf8_decode(text, (size_t)(end - text), &point);

                if (length == 0 || is_control(point)) {
                        buffer_add_format(buffer, "\\x%02x", (uint8_t)*text++);
                } else {
                        buffer_add(buffer, text, length);
                        text += length;
                }
        }
}

static bool same_letter(char a, char b)
{
        return tolower((unsigned char)a) == tolower((unsigned char)b);
}

enum {
        MAX_WORD = sizeof(((struct near_miss *)0)->best),
};

/* Insertions, deletions, changes and swaps of neighbours each count as one. */
static size_t edit_distance(const char *a, size_t n_a, const char *b, size_t n_b)
{
        size_t rows[3][MAX_WORD] = { 0 };

        for (size_t j = 0; j <= n_b; j++)
                rows[0][j] = j;

        for (size_t i = 1; i <= n_a; i++) {
                size_t *row = rows[i % 3];
                const size_t *above = rows[(i + 2) % 3];

                row[0] = i;
                for (size_t j = 1; j <= n_b; j++) {
                        size_t changed = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
                        size_t shifted = MIN(above[j], row[j - 1]) + 1;

                        row[j] = MIN(changed, shifted);
                        if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                            same_letter(a[i - 2], b[j - 1]))
                                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
                }
        }
        return rows[n_a % 3][n_b];
}

void near_miss_consider(struct near_miss *miss, const char *candidate)
{
        size_t n_word = strlen(miss->word);
        size_t n_candidate = strlen(candidate);

        if (n_word >= MAX_WORD || n_candidate >= MAX_WORD)
                return;

        size_t distance = edit_distance(miss->word, n_word, candidate, n_candidate);
        if (distance > 1 + n_word / 4 || (miss->best[0] && distance >= miss->distance))
                return;

        miss->distance = distance;
        memcpy(miss->best, candidate, n_candidate + 1);
}

void near_miss_hint(const struct near_miss *miss, const char *otherwise, struct error *err)
{
        if (miss->best[0])
                error_hint(err, "Did you mean '%s'?", miss->best);
        else if (otherwise)
                error_hint(err, "%s", otherwise);
}
