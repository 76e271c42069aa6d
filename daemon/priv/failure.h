/* Words what can go wrong with any look at a process. */
#pragma once

#include "proto/error.h"

/* -ENOENT is not_found, in the same words whether the process has exited or never was. */
int process_explain_failure(int negative_errno, pid_t id, bool is_thread, struct error *err);
