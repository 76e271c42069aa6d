#include "daemon/store/engine/db.h"

#include <stdarg.h>
#include <sys/stat.h>

struct statement {
        const char *sql;
        sqlite3_stmt *compiled;
};

/* Some builds overwrite what is deleted, which would need as much room again in the log. */
static const char settings[] = "PRAGMA cache_size = 48;"
                               "PRAGMA foreign_keys = ON;"
                               "PRAGMA journal_size_limit = 2097152;"
                               "PRAGMA secure_delete = FAST;"
                               "PRAGMA synchronous = NORMAL;"
                               "PRAGMA temp_store = MEMORY;"
                               "PRAGMA trusted_schema = OFF;"
                               "PRAGMA wal_autocheckpoint = 0;";

void db_refuse(struct db *db, enum error_kind kind, const char *format, ...)
{
        va_list arguments;

        if (db_failed(db))
                return;
        db->code = SQLITE_OK;
        db->error.kind = kind;
        va_start(arguments, format);
        vsnprintf(db->error.message, sizeof(db->error.message), format, arguments);
        va_end(arguments);
}

static void describe(struct db *db, int code, int cause)
{
        switch (code) {
        case SQLITE_FULL:
                error_hint(&db->error, "Free some space there, or delete sessions. Writing "
                                       "resumes by itself.");
                db_refuse(db, ERROR_STORAGE, "the disk is full: no space left for %s", db->path);
                break;
        case SQLITE_BUSY:
                error_hint(&db->error, "End that program's transaction; 'fuser' names the "
                                       "program. Writing resumes by itself.");
                db_refuse(db, ERROR_STORAGE, "another program has locked the database %s",
                          db->path);
                break;
        case SQLITE_READONLY:
                error_hint(&db->error, "Let pmud write to that file and its directory. Writing "
                                       "resumes by itself.");
                db_refuse(db, ERROR_STORAGE, "the database %s is read-only", db->path);
                break;
        case SQLITE_CORRUPT:
        case SQLITE_NOTADB:
                error_hint(&db->error, "pmud leaves it as it is. Move it aside with its -wal and "
                                       "-shm files and restart pmud, or rescue it with sqlite3's "
                                       "'.recover'.");
                db_refuse(db, ERROR_STORAGE, "%s is corrupt%s", db->path,
                          code == SQLITE_NOTADB ? ", or is not a database" : "");
                break;
        case SQLITE_CANTOPEN:
        case SQLITE_IOERR:
                db_refuse(db, ERROR_STORAGE, "cannot use the database %s: %s", db->path,
                          cause != 0 ? strerror(cause) : sqlite3_errstr(code));
                break;
        case SQLITE_NOMEM:
                db_refuse(db, ERROR_STORAGE, "out of memory for the database %s", db->path);
                break;
        case SQLITE_CONSTRAINT:
        case SQLITE_TOOBIG:
                db_refuse(db, ERROR_INTERNAL, "cannot store that: %s", sqlite3_errmsg(db->handle));
                break;
        default:
                db_refuse(db, ERROR_STORAGE, "cannot use the database %s: %s", db->path,
                          sqlite3_errmsg(db->handle));
        }
}

void db_fail(struct db *db, int code)
{
        int cause = db->handle ? sqlite3_system_errno(db->handle) : 0;

        if (db_failed(db))
                return;

        code &= 0xff;
        if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) &&
            (cause == ENOSPC || cause == EDQUOT))
                code = SQLITE_FULL;
        describe(db, code, cause);
        db->code = code;
}

void db_fail_damaged(struct db *db, const char *what)
{
        if (db_failed(db))
                return;
        error_hint(&db->error, "Delete that session, or restore the database from a backup.");
        db_refuse(db, ERROR_STORAGE, "%s in the database %s is corrupt", what, db->path);
}

void db_require_writable(struct db *db)
{
        if (db->read_only)
                db_fail(db, db->cramped ? SQLITE_FULL : SQLITE_READONLY);
}

bool db_check(struct db *db, bool allocated)
{
        if (!allocated)
                db_fail(db, SQLITE_NOMEM);
        return allocated && !db_failed(db);
}

static void forget_failure(struct db *db)
{
        db->error.kind = ERROR_NONE;
        db->error.hint[0] = '\0';
}

static void connect_to(struct db *db, const char *name, int flags)
{
        int code = sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
        if (code != SQLITE_OK) {
                db_fail(db, code);
                return;
        }

        sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        sqlite3_busy_timeout(db->handle, DB_LOCK_WAIT_MS);
        db->read_only = sqlite3_db_readonly(db->handle, "main") != 0;
        db_execute(db, settings);
}

/* Where SQLite cannot make its side files, the main file can still be read if it holds all. */
static bool can_read_without_log(const struct db *db)
{
        char log[PATH_MAX];
        struct stat status;
        int cause = sqlite3_system_errno(db->handle);

        if (db->code != SQLITE_CANTOPEN && db->code != SQLITE_READONLY &&
            db->code != SQLITE_IOERR && db->code != SQLITE_FULL)
                return false;
        if (cause == EMFILE || cause == ENFILE)
                return false;

        snprintf(log, sizeof(log), "%s-wal", db->path);
        return stat(log, &status) < 0 ? errno == ENOENT : status.st_size == 0;
}

static void connect_without_log(struct db *db)
{
        CLEANUP(buffer_clear) struct buffer uri = { 0 };

        db->cramped = db->code == SQLITE_FULL;
        sqlite3_close(steal(db->handle));
        forget_failure(db);

        buffer_add_text(&uri, "file://");
        for (const char *c = db->path; *c; c++)
                buffer_add_format(&uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
        buffer_add_text(&uri, "?immutable=1");
        if (db_check(db, !uri.failed))
                connect_to(db, uri.data, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
}

int db_open(struct db **ret, const char *path, struct error *err)
{
        CLEANUP(db_free) struct db *db = calloc(1, sizeof(*db));
        if (!db)
                return error_no_memory(err);

        db->path = path;
        connect_to(db, path, SQLITE_OPEN_READWRITE);
        if (db_failed(db) && can_read_without_log(db))
                connect_without_log(db);
        if (db_failed(db)) {
                *err = db->error;
                return -EIO;
        }

        *ret = steal(db);
        return 0;
}

void db_free(struct db *db)
{
        if (!db)
                return;

        for (size_t i = 0; i < db->n_statements; i++)
                sqlite3_finalize(db->statements[i].compiled);
        free(db->statements);
        sqlite3_finalize(db->unkept);
        sqlite3_close(db->handle);
        free(db);
}

static void close_rows(struct db *db)
{
        for (size_t i = 0; i < db->n_statements; i++)
                if (sqlite3_stmt_busy(db->statements[i].compiled))
                        sqlite3_reset(db->statements[i].compiled);
        sqlite3_finalize(steal(db->unkept));
}

int db_end(struct db *db, struct error *err)
{
        close_rows(db);
        if (!sqlite3_get_autocommit(db->handle))
                db_run(db, "COMMIT");
        if (!db_failed(db)) {
                db->code = SQLITE_OK;
                return 0;
        }

        int r = error_kind_errno(db->error.kind);
        if (err)
                *err = db->error;
        forget_failure(db);
        if (!sqlite3_get_autocommit(db->handle))
                sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
        return r;
}

void db_yield(struct db *db)
{
        close_rows(db);
        db_run(db, "COMMIT");
        db_run(db, "BEGIN");
}

static sqlite3_stmt *compile(struct db *db, const char *sql, unsigned flags)
{
        sqlite3_stmt *compiled = NULL;

        int code = sqlite3_prepare_v3(db->handle, sql, -1, flags, &compiled, NULL);
        if (code != SQLITE_OK)
                db_fail(db, code);
        return compiled;
}

static sqlite3_stmt *compile_and_keep(struct db *db, const char *sql)
{
        for (size_t i = 0; i < db->n_statements; i++)
                if (db->statements[i].sql == sql) {
                        sqlite3_reset(db->statements[i].compiled);
                        return db->statements[i].compiled;
                }

        sqlite3_stmt *compiled = compile(db, sql, SQLITE_PREPARE_PERSISTENT);
        if (!compiled)
                return NULL;

        struct statement *kept = ARRAY_APPEND(db->statements, db->n_statements);
        if (!kept) {
                sqlite3_finalize(compiled);
                db_fail(db, SQLITE_NOMEM);
                return NULL;
        }
        *kept = (struct statement){ sql, compiled };
        return compiled;
}

static int bind_value(sqlite3_stmt *statement, int index, const struct db_value *value)
{
        switch (value->type) {
        case SQLITE_INTEGER:
                return sqlite3_bind_int64(statement, index, value->integer);
        case SQLITE_FLOAT:
                return sqlite3_bind_double(statement, index, value->real);
        case SQLITE_TEXT:
                return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
        case SQLITE_BLOB:
                return sqlite3_bind_blob64(statement, index, value->data, value->size,
                                           SQLITE_STATIC);
        default:
                return sqlite3_bind_null(statement, index);
        }
}

static struct row bind_values(struct db *db, sqlite3_stmt *statement, const struct db_value *values)
{
        for (int i = 0; statement && values[i].type != 0; i++) {
                int code = bind_value(statement, i + 1, &values[i]);
                if (code != SQLITE_OK)
                        db_fail(db, code);
        }
        return (struct row){ db, statement };
}

struct row db_query_values(struct db *db, const char *sql, const struct db_value *values)
{
        return bind_values(db, db_failed(db) ? NULL : compile_and_keep(db, sql), values);
}

struct row db_query_once(struct db *db, const char *sql, const struct db_value *values)
{
        sqlite3_finalize(db->unkept);
        db->unkept = db_failed(db) ? NULL : compile(db, sql, 0);
        return bind_values(db, db->unkept, values);
}

void db_execute(struct db *db, const char *sql)
{
        if (db_failed(db))
                return;

        int code = sqlite3_exec(db->handle, sql, NULL, NULL, NULL);
        if (code != SQLITE_OK)
                db_fail(db, code);
}

void db_touch(struct db *db)
{
        char sql[64];

        snprintf(sql, sizeof(sql), "PRAGMA application_id = %d", DB_APPLICATION_ID);
        db_execute(db, sql);
}

bool row_next(struct row *row)
{
        if (row->db->cancelled && *row->db->cancelled)
                db_refuse(row->db, ERROR_INTERNAL, "the caller has gone");
        if (db_failed(row->db))
                return false;

        int code = sqlite3_step(row->statement);
        if (code != SQLITE_ROW && code != SQLITE_DONE)
                db_fail(row->db, code);
        return code == SQLITE_ROW;
}

uint64_t row_finish(struct row row)
{
        while (row_next(&row))
                continue;
        return db_failed(row.db) ? 0 : (uint64_t)sqlite3_changes64(row.db->handle);
}

uint64_t row_only_number(struct row row)
{
        uint64_t number = row_next(&row) ? row_int(&row, 0) : 0;

        sqlite3_reset(row.statement);
        return number;
}

bool row_is_null(const struct row *row, int column)
{
        return sqlite3_column_type(row->statement, column) == SQLITE_NULL;
}

uint64_t row_int(const struct row *row, int column)
{
        return (uint64_t)sqlite3_column_int64(row->statement, column);
}

size_t row_index(const struct row *row, int column, size_t bound)
{
        uint64_t index = row_int(row, column);
        if (index < bound)
                return index;

        db_fail_damaged(row->db, "a row");
        return 0;
}

double row_real(const struct row *row, int column)
{
        return sqlite3_column_double(row->statement, column);
}

const char *row_text(const struct row *row, int column)
{
        if (row_is_null(row, column))
                return NULL;

        const char *text = (const char *)sqlite3_column_text(row->statement, column);
        db_check(row->db, text);
        return text;
}

struct cursor row_blob(const struct row *row, int column)
{
        const void *data = sqlite3_column_blob(row->statement, column);

        db_check(row->db, data || sqlite3_errcode(row->db->handle) != SQLITE_NOMEM);
        return (struct cursor){ .data = data,
                                .size = data ? sqlite3_column_bytes(row->statement, column) : 0 };
}

char *row_copy(const struct row *row, int column)
{
        char *copy = NULL;

        db_check(row->db, string_set(&copy, row_text(row, column)) == 0);
        return copy;
}

int row_name(const struct row *row, int column, const char *const *names, size_t n_names)
{
        const char *name = row_text(row, column);
        int value = name ? name_find(names, n_names, name) : 0;
        if (value >= 0)
                return value;

        db_fail_damaged(row->db, "a name");
        return 0;
}

struct count row_count(const struct row *row, int column)
{
        return (struct count){
                .quality = row_enum(row, column, quality_names),
                .value = row_int(row, column + 1),
                .raw = row_int(row, column + 2),
                .enabled_ns = row_int(row, column + 3),
                .running_ns = row_int(row, column + 4),
        };
}
