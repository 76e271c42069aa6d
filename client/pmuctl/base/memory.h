/* pmuctl ends when memory runs out: the daemon holds all that could be lost. */
#pragma once

#include <stdarg.h>

#include "proto/buffer.h"

_Noreturn void exit_no_memory(void);

/* Gives the pointer, which is not NULL. */
#define allocated(pointer)                                                                         \
        ({                                                                                         \
                __typeof__(pointer) allocated_ = (pointer);                                        \
                if (!allocated_)                                                                   \
                        exit_no_memory();                                                          \
                allocated_;                                                                        \
        })

/* The caller frees these. */
char *string_format(const char *format, ...) PRINTF_LIKE(1, 2);
/* What the calling function's own format and the arguments after it spell. */
#define string_format_rest(format)                                                                 \
        ({                                                                                         \
                va_list arguments_;                                                                \
                char *text_;                                                                       \
                va_start(arguments_, format);                                                      \
                int size_ = vasprintf(&text_, format, arguments_);                                 \
                va_end(arguments_);                                                                \
                allocated(size_ < 0 ? NULL : text_);                                               \
        })
char *string_from_buffer(struct buffer *buffer);
/* Text from users or the system, made safe for a terminal. NULL is empty. */
char *string_printable(const char *text);
