/* The disk's side of writing: keeps the log short, and some room aside for deleting. */
#pragma once

#include "daemon/store/engine/file.h"

struct space {
        const struct file *file;
        /* Retention's limit, or 0. */
        uint64_t max_bytes;
        uint64_t disk_bytes;

        uint64_t log_bytes;
        /* The log's size when it was last copied into the file. */
        uint64_t copied_bytes;

        /* A file without a name, which goes with the daemon. */
        int reserve_fd;
        uint64_t reserve_bytes;
};

void space_init(struct space *space, const struct file *file);
void space_clear(struct space *space);
/* Follows the commits of this connection. */
void space_watch(struct space *space, struct db *db);

/* How long the log usually gets. */
uint64_t space_log_bytes(const struct space *space);
/* Copies the log into the file if it is due. For after a commit. */
void space_tend_log(struct space *space, struct db *db);
/* Copies it now, and cuts it to nothing unless a reader is in the way. */
void space_empty_log(struct space *space, struct db *db);
/* Fails if a reader has let the log grow to its limit. */
int space_check_log(struct space *space, struct db *db, struct error *err);

bool space_is_short(const struct space *space);
/* Takes as much of the reserve as there is room for. */
void space_reserve(struct space *space);
void space_release(struct space *space);
