/* The process that keeps the capabilities. */
#pragma once

#include "daemon/priv/capabilities.h"
#include "daemon/priv/request.h"

/* docs/security.md says what each is for. */
#define HELPER_CAPABILITIES                                                                        \
        (CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_PTRACE) |        \
         CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYSLOG))

/* Forks a helper that serves these sockets until the calling thread ends. Gives its pid. */
pid_t helper_fork(const int fds[N_CHANNELS]);
