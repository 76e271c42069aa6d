/* From a request's text to its method. */
#pragma once

#include "daemon/rpc/call.h"

/* Takes one value that has passed the framer, and sees to its answer. */
void dispatch(struct connection *connection, const char *text, const struct framer *frame);
