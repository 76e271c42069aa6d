#pragma once

#include "client/lib/pmud.h"
#include "proto/buffer.h"

/*
 * Writes a request, unless the daemon would refuse it before it had read the id: such an error
 * could not be matched to its call, and an unclosed bracket would never be answered at all.
 */
int request_format(struct buffer *request, uint64_t id, const char *method, const char *params,
                   struct pmud_error **error);
