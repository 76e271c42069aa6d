/*
 * One SQLite connection, for one thread at a time.
 *
 * A failure sticks until the transaction ends: later statements do nothing and give no rows. So a
 * caller checks once, after all of them. An error of kind ERROR_STORAGE is a fault of the database,
 * and may pass. Any other kind is a refusal of what was asked.
 */
#pragma once

#include <sqlite3.h>
#include <stdatomic.h>

#include "daemon/model/count.h"
#include "proto/buffer.h"
#include "proto/error.h"

enum {
        /* "pmud" */
        DB_APPLICATION_ID = 0x706d7564,
        DB_PAGE_BYTES = 4096,
        DB_LOCK_WAIT_MS = 1000,
};

struct db {
        sqlite3 *handle;
        const char *path;
        /* The file could not be opened for writing. Open it again to see if that has changed. */
        bool read_only;
        /* That was for want of room for its side files. */
        bool cramped;
        struct error error;
        /* SQLite's primary code for the last failure, if it came from there. Outlasts db_end(). */
        int code;
        /* May be NULL. Once it is true, no statement gives another row. */
        const atomic_bool *cancelled;

        struct statement *statements;
        size_t n_statements;
        sqlite3_stmt *unkept;
};

/* The path is absolute, and outlives the connection. Closing leaves the log as it is. */
int db_open(struct db **ret, const char *path, struct error *err);
void db_free(struct db *db);
DEFINE_CLEANUP(struct db, db_free)

static inline bool db_failed(const struct db *db)
{
        return db->error.kind != ERROR_NONE;
}

static inline bool db_is_corrupt(const struct db *db)
{
        return db->code == SQLITE_CORRUPT || db->code == SQLITE_NOTADB;
}

/* These keep the first error. */
void db_refuse(struct db *db, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void db_fail(struct db *db, int code);
/* For a value that cannot be right in a file whose structure is sound. */
void db_fail_damaged(struct db *db, const char *what);
/* Fails, and says why, if the connection is read-only. */
void db_require_writable(struct db *db);
/* Fails for want of memory unless allocated. Says whether all is still well. */
bool db_check(struct db *db, bool allocated);

/* Commits, or rolls back after a failure. err may be NULL. The connection is then usable again. */
int db_end(struct db *db, struct error *err);
/* Ends a reader's snapshot and takes a new one, so that the log can be reused. Closes all rows. */
void db_yield(struct db *db);

/* Text and blobs are not copied, and must last as long as the statement is in use. */
struct db_value {
        /* SQLITE_INTEGER and so on. 0 ends a list. */
        int type;
        int64_t integer;
        double real;
        const void *data;
        size_t size;
};

#define DB_NULL ((struct db_value){ .type = SQLITE_NULL })

/* Unsigned values keep their bits. */
static inline struct db_value db_int(uint64_t value)
{
        return (struct db_value){ .type = SQLITE_INTEGER, .integer = (int64_t)value };
}

static inline struct db_value db_real(double value)
{
        return (struct db_value){ .type = SQLITE_FLOAT, .real = value };
}

static inline struct db_value db_text(const char *text)
{
        return text ? (struct db_value){ .type = SQLITE_TEXT, .data = text } : DB_NULL;
}

static inline struct db_value db_blob(const void *data, size_t size)
{
        return (struct db_value){ .type = SQLITE_BLOB, .data = data ? data : "", .size = size };
}

/* The five columns quality, value, raw, enabled_ns and running_ns. */
#define DB_COUNT(count)                                                                            \
        db_text(quality_names[(count)->quality]), db_int((count)->value), db_int((count)->raw),    \
                db_int((count)->enabled_ns), db_int((count)->running_ns)

struct row {
        struct db *db;
        sqlite3_stmt *statement;
};

/*
 * These take a statement and its parameters. The statement is kept by its address, so it must be a
 * constant. db_run() gives the number of rows changed; db_number() the first column, or 0.
 */
#define db_query(db, ...) DB_QUERY(db, __VA_ARGS__, { 0 })
#define db_run(...) row_finish(db_query(__VA_ARGS__))
#define db_number(...) row_only_number(db_query(__VA_ARGS__))
#define DB_QUERY(db, sql, ...) db_query_values(db, sql, (const struct db_value[]){ __VA_ARGS__ })

struct row db_query_values(struct db *db, const char *sql, const struct db_value *values);
/* For a statement that was put together at run time. One at a time. */
struct row db_query_once(struct db *db, const char *sql, const struct db_value *values);
/* For scripts, and for pragmas, which act when they are compiled. */
void db_execute(struct db *db, const char *sql);
/* Changes a page, so that the commit has something to write and to sync. */
void db_touch(struct db *db);

/* Steps to the next row. False at the end, and after any failure. */
bool row_next(struct row *row);
uint64_t row_finish(struct row row);
uint64_t row_only_number(struct row row);

bool row_is_null(const struct row *row, int column);
uint64_t row_int(const struct row *row, int column);
/* 0 and a failure if it is not below the bound. */
size_t row_index(const struct row *row, int column, size_t bound);
double row_real(const struct row *row, int column);
/* These two last until the next step. */
const char *row_text(const struct row *row, int column);
struct cursor row_blob(const struct row *row, int column);
/* The caller frees it. NULL for NULL. */
char *row_copy(const struct row *row, int column);
/* The value that a name stands for. NULL is 0. */
#define row_enum(row, column, names) row_name(row, column, names, ARRAY_SIZE(names))
int row_name(const struct row *row, int column, const char *const *names, size_t n_names);
/* What DB_COUNT wrote, from this column on. */
struct count row_count(const struct row *row, int column);
