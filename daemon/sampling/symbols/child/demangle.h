#pragma once

#include "proto/buffer.h"

/* Adds a symbol as its language spells it, cut to SYMBOL_MAX_NAME_BYTES, and a NUL. */
void buffer_add_demangled(struct buffer *out, const char *name);
