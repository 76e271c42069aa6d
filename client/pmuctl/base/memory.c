#include "client/pmuctl/base/memory.h"

#include "proto/text.h"

void exit_no_memory(void)
{
        fputs("pmuctl: out of memory\n", stderr);
        exit(EXIT_FAILURE);
}

char *string_format(const char *format, ...)
{
        return string_format_rest(format);
}

char *string_from_buffer(struct buffer *buffer)
{
        return allocated(buffer_steal(buffer));
}

char *string_printable(const char *text)
{
        struct buffer buffer = { 0 };

        text_add_printable(&buffer, text ? text : "");
        return string_from_buffer(&buffer);
}
