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
char *string_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
char *string_from_buffer(struct buffer *buffer);
/* Text from users or the system, made safe for a terminal. NULL is empty. */
char *string_printable(const char *text);
