/* What a pidfd tells of its process. */
#pragma once

#include "proto/util.h"

/* Whether the process has exited, or does so in that time. */
bool pidfd_wait(int pidfd, int timeout_ms);
/* What sets a task of that process apart from all others that had its id since boot. Never 0. */
uint64_t pidfd_birth(int pidfd, uint64_t start_ticks);
