/* The socket that the daemon makes for itself when it is handed none. */
#pragma once

#include <sys/stat.h>

#include "proto/error.h"

/* Starts zeroed. */
struct socket_file {
        const char *path;
        dev_t device;
        ino_t inode;
};

/*
 * Gives a listening socket that anybody may connect to. It replaces a socket on which nobody
 * listens, and nothing else. The path must outlive it. Call it before any thread makes files.
 */
int socket_file_create(struct socket_file *ret, const char *path, struct error *err);
/* Leaves the file alone if it has become another's. */
void socket_file_remove(struct socket_file *file);
