/*
 * One session as a file: its rows of every table, in checksummed pages. The file holds no SQL. It
 * is read by making the schema of its version, adding its rows, and migrating as any store would
 * be. docs/storage.md has the format.
 */
#pragma once

#include "daemon/store/store.h"

struct db;

enum {
        /* A page ends with the row that takes it past this, before compression. */
        SESSION_PAGE_BYTES = 4 << 20,
        SESSION_PAGE_MAX_BYTES = 40 << 20,
};

/* In a page, before each part. */
enum session_file_tag {
        SESSION_FILE_END,
        SESSION_FILE_TABLE,
        SESSION_FILE_ROW,
};

/* The name of each table that belongs in a file, and the column that says whose a row is. */
#define SESSION_TABLES_SQL                                                                         \
        "SELECT name, iif(name = 'sessions', 'id', 'session') AS owner FROM sqlite_schema"         \
        " WHERE type = 'table' AND name NOT IN ('owners', 'deleted_sessions', 'triggers')"         \
        " AND name NOT GLOB 'sqlite_*'"

struct session_file_page {
        uint64_t session;
        /* The file is the data of all pages, one after another. */
        struct buffer data;
        /* 0 on the last page. */
        uint64_t next;
};

/* The rules of store.h hold. It is `busy` if the session has changed since the first page. */
int store_export(struct store *store, struct viewer viewer, const struct session_ref *ref,
                 uint64_t cursor, store_answered *done, void *context);

/* Makes a new database of a session file. It blocks, and is never for the service. */
int session_file_load(FILE *file, const char *database, struct error *err);
/* Its step for one decompressed page, which must have this cursor. Gives the next. */
uint64_t session_file_load_page(struct db *db, struct cursor page, uint64_t cursor);
