#include "daemon/store/engine/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
        /* A daemon that has just been killed holds its lock for a moment more. */
        LOCK_TRIES = 10,
        LOCK_PAUSE_US = 30000,
        /* SQLite would take a shorter file for an empty one, and overwrite it. */
        MIN_FILE_BYTES = 512,
        /* Up to this size, checking every page at start-up takes a few milliseconds. */
        MAX_CHECKED_BYTES = 4 << 20,
};

extern const char migration_sessions[];
extern const char migration_samples[];
extern const char migration_earlier_stagings[];
extern const char migration_additions[];

/* A file's user_version is the number of these that it has had. */
static const char *const migrations[] = {
        migration_sessions,
        migration_samples,
        migration_earlier_stagings,
        migration_additions,
};

static int take_lock(struct file *file, const char *path, struct error *err)
{
        /* A lock needs no write access, and a read-only file still has history to serve. */
        file->lock_fd = open(path, O_RDONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
        file->path = file->lock_fd >= 0 ? realpath(path, NULL) : NULL;
        if (!file->path) {
                const char *cause = strerror(errno);

                error_hint(err, "Its directory must exist, and pmud must be able to write there.");
                return error_set(err, ERROR_STORAGE, "cannot open the database %s: %s", path,
                                 cause);
        }

        /* flock() is independent of the record locks that SQLite takes on the same file. */
        for (int tries = 1; flock(file->lock_fd, LOCK_EX | LOCK_NB) < 0; tries++) {
                if (errno != EWOULDBLOCK)
                        return error_set(err, ERROR_STORAGE, "cannot lock the database %s: %s",
                                         path, strerror(errno));
                if (tries == LOCK_TRIES) {
                        error_hint(err, "Stop that daemon, or give this one its own --database.");
                        return error_set(err, ERROR_BUSY,
                                         "the database %s is in use: another pmud has locked it",
                                         path);
                }
                usleep(LOCK_PAUSE_US);
        }
        return 0;
}

static void check_pages(struct db *db)
{
        struct row row = db_query(db, "PRAGMA quick_check(1)");

        if (row_next(&row) && !string_equal(row_text(&row, 0), "ok"))
                db_fail(db, SQLITE_CORRUPT);
        /* Few of those pages will be wanted again. */
        row_finish(row);
        sqlite3_db_release_memory(db->handle);
}

/* Writes nothing. Gives the file's version. */
static uint64_t vet(struct db *db, off_t size)
{
        uint64_t application = db_number(db, "PRAGMA application_id");
        uint64_t version = db_number(db, "PRAGMA user_version");
        bool empty = application == 0 && version == 0 &&
                     db_number(db, "SELECT count(*) FROM sqlite_schema") == 0;

        if (db_failed(db) || empty)
                return 0;

        if (application != DB_APPLICATION_ID) {
                error_hint(&db->error, "pmud leaves it as it is. Move it aside, or name another "
                                       "file with --database.");
                db_refuse(db, ERROR_STORAGE, "%s is another program's database", db->path);
        } else if (version > ARRAY_SIZE(migrations)) {
                error_hint(&db->error, "pmud leaves it as it is. Upgrade pmud, move the file "
                                       "aside, or name another with --database.");
                db_refuse(db, ERROR_STORAGE,
                          "the database %s is from a newer pmud: its version is %" PRIu64
                          ", and this one reads up to %zu",
                          db->path, version, ARRAY_SIZE(migrations));
        } else if (size <= MAX_CHECKED_BYTES) {
                check_pages(db);
        }
        return version;
}

uint64_t file_latest_version(void)
{
        return ARRAY_SIZE(migrations);
}

void file_migrate(struct db *db, uint64_t version, uint64_t target)
{
        char sql[96];

        /* The first two can be chosen only while the file is empty. */
        snprintf(sql, sizeof(sql), "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL",
                 DB_PAGE_BYTES);
        if (version == 0)
                db_execute(db, sql);
        /* A restored copy may be in another mode. */
        if (!db->read_only)
                db_execute(db, "PRAGMA journal_mode = WAL");
        if (version == target)
                return;

        db_execute(db, "BEGIN IMMEDIATE");
        for (; version < target; version++)
                db_execute(db, migrations[version]);
        snprintf(sql, sizeof(sql), "PRAGMA user_version = %" PRIu64, version);
        db_execute(db, sql);
        db_touch(db);
}

static int check_kind(const struct file *file, struct stat *status, struct error *err)
{
        if (fstat(file->lock_fd, status) < 0 || !S_ISREG(status->st_mode))
                return error_set(err, ERROR_STORAGE, "the database %s is not a regular file",
                                 file->path);

        if (status->st_size > 0 && status->st_size < MIN_FILE_BYTES) {
                struct db db = { .path = file->path };

                db_fail(&db, SQLITE_NOTADB);
                *err = db.error;
                return -EIO;
        }
        return 0;
}

int file_open(struct file *file, const char *path, struct db **ret, struct error *err)
{
        CLEANUP(db_free) struct db *db = NULL;
        struct stat status;

        int r = take_lock(file, path, err);
        if (r < 0)
                return r;
        r = check_kind(file, &status, err);
        if (r < 0)
                return r;
        file_fix_modes(file);
        r = db_open(&db, file->path, err);
        if (r < 0)
                return r;

        uint64_t version = vet(db, status.st_size);
        r = db_end(db, err);
        if (r < 0)
                return r;

        if (status.st_mode & 077) {
                fchmod(file->lock_fd, status.st_mode & 0600);
                file_fix_modes(file);
        }
        file_migrate(db, version, file_latest_version());
        r = db_end(db, err);
        if (r < 0)
                return r;

        *ret = steal(db);
        return 0;
}

void file_close(struct file *file)
{
        close_cleanup(&file->lock_fd);
        free(file->path);
}

void file_fix_modes(const struct file *file)
{
        static const char *const suffixes[] = { "-wal", "-shm" };
        char path[PATH_MAX];
        struct stat status;

        if (fstat(file->lock_fd, &status) < 0)
                return;
        for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
                snprintf(path, sizeof(path), "%s%s", file->path, suffixes[i]);
                /* The file may be absent, and opening the database reports any other fault. */
                (void)!fchmodat(AT_FDCWD, path, status.st_mode & 0666, AT_SYMLINK_NOFOLLOW);
        }
}

uint64_t file_bytes(const struct file *file)
{
        char log[PATH_MAX];
        struct stat status;
        uint64_t bytes = fstat(file->lock_fd, &status) < 0 ? 0 : status.st_size;

        snprintf(log, sizeof(log), "%s-wal", file->path);
        return bytes + (stat(log, &status) < 0 ? 0 : status.st_size);
}
