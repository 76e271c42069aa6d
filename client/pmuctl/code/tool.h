#pragma once

#include "proto/buffer.h"
#include "proto/error.h"

/* Runs a program from PATH, and adds what it prints. Its complaints go to our stderr. */
int tool_run(const char *const *argv, struct buffer *output, struct error *err);
