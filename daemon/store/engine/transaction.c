#include "daemon/store/engine/transaction.h"

#include "daemon/base/log.h"

void usage_read(struct usage *usage, struct db *db)
{
        struct row row = db_query(db, "SELECT uid, n_sessions, bytes FROM owners");

        usage->n_owners = 0;
        while (row_next(&row)) {
                struct owner *owner = ARRAY_APPEND(usage->owners, usage->n_owners);
                if (db_check(db, owner))
                        *owner = (struct owner){ row_int(&row, 0), row_int(&row, 1),
                                                 row_int(&row, 2) };
        }
}

/* What is written to a file that has lost its name is lost with the last descriptor. */
static void check_in_place(struct db *db)
{
        int moved = 0;

        sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
        if (moved) {
                error_hint(&db->error, "Put it back, or restart pmud to begin a new one.");
                db_refuse(db, ERROR_STORAGE, "the database %s has been moved or deleted", db->path);
        }
}

static void refuse(struct write *write, struct db *db)
{
        write->refused = true;
        if (write->reply)
                write->reply->error = db->error;
        else if (db->error.kind != ERROR_NOT_FOUND)
                log_error("a write to session %" PRIu64 " is dropped: %s", write->session,
                          db->error.message);
        db->error = (struct error){ 0 };
}

/*
 * Nearly every refusal comes before the write has changed anything. That spares a savepoint for
 * each write; in the rare other case this gives false, and the transaction must start over.
 */
static bool apply_all(struct db *db, struct write *first, const struct write *end)
{
        for (struct write *write = first; write != end && !db_failed(db);
             write = TAILQ_NEXT(write, link)) {
                int64_t changes = sqlite3_total_changes64(db->handle);

                if (!write->refused)
                        write->kind->apply(write, db);
                if (!db_failed(db) || db->error.kind == ERROR_STORAGE)
                        continue;

                refuse(write, db);
                if (sqlite3_total_changes64(db->handle) != changes)
                        return false;
        }
        return true;
}

int transaction_commit(struct db *db, struct write *first, const struct write *end,
                       struct usage *usage, struct error *err)
{
        bool durable = !first;

        for (const struct write *write = first; write != end; write = TAILQ_NEXT(write, link))
                durable |= write->durable;

        db_require_writable(db);
        if (durable) {
                db_execute(db, "PRAGMA synchronous = FULL");
                check_in_place(db);
        }

        db_run(db, "BEGIN IMMEDIATE");
        while (!apply_all(db, first, end))
                db_execute(db, "ROLLBACK; BEGIN IMMEDIATE");
        if (!first)
                db_touch(db);
        usage_read(usage, db);

        int r = db_end(db, err);
        if (durable)
                sqlite3_exec(db->handle, "PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
        return r;
}
