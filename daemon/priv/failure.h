/* Words what can go wrong with any look at a process. */
#pragma once

#include "proto/error.h"

/* -ENOENT is not_found, in words that do not tell a process that has exited from one that never
 * was. */
int process_explain_failure(int negative_errno, pid_t id, bool is_thread, struct error *err);
