#include "client/pmuctl/export/markup.h"

#include "client/pmuctl/base/memory.h"
#include "proto/text.h"

void markup_add_text(struct buffer *buffer, const char *text)
{
        CLEANUP(free) char *printable = string_printable(text);

        for (const char *at = printable, *end = at + strlen(at); at < end;) {
                uint32_t point = 0;
                size_t length = MAX(utf8_decode(at, (size_t)(end - at), &point), 1);

                /* XML has no way to write these two. */
                if (point == 0xfffe || point == 0xffff)
                        buffer_add_text(buffer, "&#xfffd;");
                else if (strchr("<>&\"'", *at))
                        buffer_add_format(buffer, "&#%d;", *at);
                else
                        buffer_add(buffer, at, length);
                at += length;
        }
}

void markup_add_json(struct buffer *buffer, const char *json)
{
        /* The two characters that XML forbids begin with 0xef. */
        for (const char *at = json, *end = at + strlen(at); at < end;) {
                size_t length = strcspn(at, "<>&\xef");
                uint32_t point = 0;

                if (length == 0)
                        length = MAX(utf8_decode(at, (size_t)(end - at), &point), 1);
                if (point != 0)
                        buffer_add_format(buffer, "\\u%04x", point);
                else
                        buffer_add(buffer, at, length);
                at += length;
        }
}
