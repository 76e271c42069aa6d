/* The database as a file: its lock, its mode, whose it is, and its version. */
#pragma once

#include "daemon/store/engine/db.h"

struct file {
        /* Absolute, and without symbolic links, so that the side files are beside it. */
        char *path;
        int lock_fd;
};

/*
 * Creates or locks the file, makes sure that it is ours and sound, and migrates it. Gives the
 * connection that did so.
 */
int file_open(struct file *file, const char *path, struct db **ret, struct error *err);
/* Only after every connection: closing any descriptor of a file drops SQLite's locks on it. */
void file_close(struct file *file);

uint64_t file_latest_version(void);
/* Unless the two are the same, it leaves a transaction open. */
void file_migrate(struct db *db, uint64_t version, uint64_t target);

/* Makes the side files as writable as the main one, which they may have copied a mode from. */
void file_fix_modes(const struct file *file);
/* With the log. */
uint64_t file_bytes(const struct file *file);
