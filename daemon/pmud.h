/* The daemon as a whole: its parts put together, from start-up to exit. */
#pragma once

#include "proto/error.h"

#define DEFAULT_DATABASE_PATH "/var/lib/pmud/pmud.db"

/* NULL means the default. */
struct paths {
        const char *socket;
        const char *database;
        const char *config;
        /* It overrides the settings. */
        const char *tables;
};

/* Takes over the process, and drops its capabilities. Returns once told to stop, or on failure. */
int pmud_serve(const struct paths *paths, struct error *err);
