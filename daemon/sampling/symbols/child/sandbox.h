#pragma once

#include "daemon/base/message.h"

/*
 * Leaves the process its standard input and error, and able only to compute, allocate, and read the
 * files that it is handed. Every other system call fails with EPERM. 0 or -errno.
 */
int sandbox_enter(void);

/* A child's life: enters, and answers one request after another until pmud hangs up. */
_Noreturn void sandbox_serve(int (*serve)(void *state), void *state);

/* For a request of one size, which begins with that size as a uint32_t. */
int sandbox_receive(struct envelope *envelope, void *request, size_t size);
int sandbox_reply(void *reply, size_t size, void *rest, size_t rest_size);
