/* A result as one value, which is far cheaper than its rows to replace every second. */
#pragma once

#include "daemon/model/result.h"
#include "proto/buffer.h"

/* Appends to out. */
int result_encode(const struct result *result, struct buffer *out);
/* -EBADMSG if the bytes are damaged. */
int result_decode(struct result **ret, struct cursor bytes);
