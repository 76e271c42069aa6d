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
        for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
                buffer_add(buffer, json, (size_t)(bracket - json));
                buffer_add_text(buffer, "\\u003c");
        }
        buffer_add_text(buffer, json);
}
