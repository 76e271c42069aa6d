#include "daemon/store/engine/space.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/statvfs.h>

enum {
        MIN_LOG_BYTES = 64 << 10,
        USUAL_LOG_BYTES = 1 << 20,
        /* From here on, a checkpoint waits for readers to get out of its way. */
        LONG_LOG_BYTES = 4 << 20,
        MAX_LOG_BYTES = 256 << 20,
        READER_WAIT_MS = 100,
        /* Enough to copy a usual log into the file, and then to delete. */
        RESERVE_BYTES = 2 * USUAL_LOG_BYTES,
};

void space_init(struct space *space, const struct file *file)
{
        struct statvfs disk;

        *space = (struct space){ .file = file, .disk_bytes = UINT64_MAX, .reserve_fd = -1 };
        if (fstatvfs(file->lock_fd, &disk) == 0 && disk.f_blocks > 0)
                space->disk_bytes = (uint64_t)disk.f_blocks * disk.f_frsize;
}

void space_clear(struct space *space)
{
        close_cleanup(&space->reserve_fd);
}

static int on_commit(void *context, sqlite3 *handle, const char *name, int n_pages)
{
        struct space *space = context;
        uint64_t bytes = (uint64_t)n_pages * DB_PAGE_BYTES;

        if (bytes <= space->log_bytes)
                space->copied_bytes = 0;
        space->log_bytes = bytes;
        return SQLITE_OK;
}

void space_watch(struct space *space, struct db *db)
{
        sqlite3_wal_hook(db->handle, on_commit, space);
}

uint64_t space_log_bytes(const struct space *space)
{
        uint64_t room = MIN(space->disk_bytes, space->max_bytes ? space->max_bytes : UINT64_MAX);

        return MIN(MAX(room / 16, MIN_LOG_BYTES), USUAL_LOG_BYTES);
}

static void checkpoint(struct space *space, struct db *db, int mode)
{
        sqlite3_busy_timeout(db->handle, READER_WAIT_MS);
        int code = sqlite3_wal_checkpoint_v2(db->handle, NULL, mode, NULL, NULL);

        if (code == SQLITE_OK && mode != SQLITE_CHECKPOINT_PASSIVE)
                space->log_bytes = 0;
        space->copied_bytes = space->log_bytes;
}

void space_tend_log(struct space *space, struct db *db)
{
        if (space->log_bytes - space->copied_bytes >= space_log_bytes(space))
                checkpoint(space, db,
                           space->log_bytes < LONG_LOG_BYTES ? SQLITE_CHECKPOINT_PASSIVE
                                                             : SQLITE_CHECKPOINT_RESTART);
}

void space_empty_log(struct space *space, struct db *db)
{
        checkpoint(space, db, SQLITE_CHECKPOINT_TRUNCATE);
}

int space_check_log(struct space *space, struct db *db, struct error *err)
{
        uint64_t limit = MAX_LOG_BYTES;

        if (space->max_bytes > 0)
                limit = MIN(limit, MAX(space->max_bytes, LONG_LOG_BYTES));
        if (space->log_bytes >= limit)
                space_empty_log(space, db);
        if (space->log_bytes < limit)
                return 0;

        error_hint(err, "End that reader's transaction; 'fuser' names the program. Writing "
                        "resumes by itself.");
        return error_set(err, ERROR_STORAGE,
                         "the log of the database %s is at its limit: a reader keeps it from "
                         "being reused, or the disk is full",
                         db->path);
}

static uint64_t free_bytes(const struct space *space)
{
        struct statvfs disk;

        if (fstatvfs(space->file->lock_fd, &disk) < 0 || disk.f_blocks == 0)
                return UINT64_MAX;
        return (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
}

bool space_is_short(const struct space *space)
{
        return free_bytes(space) < MIN_LOG_BYTES;
}

void space_reserve(struct space *space)
{
        uint64_t wanted = MIN(RESERVE_BYTES, space->disk_bytes / 8);

        if (space->reserve_bytes >= wanted)
                return;
        if (space->reserve_fd < 0) {
                CLEANUP(free) char *path = strdup(space->file->path);

                if (path)
                        space->reserve_fd =
                                open(dirname(path), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
        }

        wanted = MIN(wanted, add_saturating(space->reserve_bytes, free_bytes(space)));
        if (space->reserve_fd >= 0 && wanted > space->reserve_bytes &&
            fallocate(space->reserve_fd, 0, 0, (off_t)wanted) == 0)
                space->reserve_bytes = wanted;
}

void space_release(struct space *space)
{
        if (space->reserve_fd >= 0 && ftruncate(space->reserve_fd, 0) == 0)
                space->reserve_bytes = 0;
}
