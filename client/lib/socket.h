/* The system calls on a Unix socket. */
#pragma once

#include <sys/un.h>

#include "client/lib/message.h"
#include "proto/buffer.h"

/*
 * A path that is too long for an address is reached through its directory, which *ret_directory
 * then holds open. It is left alone otherwise.
 */
int socket_address(struct sockaddr_un *ret, int *ret_directory, const char *path);

/* Gives a descriptor. */
int socket_connect(const char *path, int timeout_ms, struct pmud_error **error);

/* Appends what has arrived: -EAGAIN if nothing has, and -ECONNRESET at the end. */
int socket_receive(int fd, struct buffer *input, struct descriptors *descriptors);
