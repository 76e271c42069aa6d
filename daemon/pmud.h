/* The daemon as a whole: its parts put together, from start-up to exit. */
#pragma once

#include "proto/error.h"

#define DEFAULT_DATABASE_PATH "/var/lib/pmud/pmud.db"

/* NULL means the default. */
struct paths {
        const char *socket;
        const char *database;
        const char *config;
};

/* Each of these takes over the process, and drops its capabilities. */

/* Returns once it is told to stop, or fails. */
int pmud_serve(const struct paths *paths, struct error *err);
/* Reads the file, and resolves the names in its sessions. It opens no counter. */
int pmud_check_config(const char *path, struct error *err);
