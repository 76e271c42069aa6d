#include "daemon/store/tables/lookup.h"

#include "daemon/store/tables/results.h"

void refuse_absent_session(struct db *db, uint64_t session)
{
        db_refuse(db, ERROR_NOT_FOUND, "there is no session %" PRIu64, session);
}

void refuse_absent_run(struct db *db, struct run_key key)
{
        db_refuse(db, ERROR_NOT_FOUND, "session %" PRIu64 " has no run %" PRIu32, key.session,
                  key.run);
}

static struct row find_session(const struct lookup *lookup, struct db *db)
{
        struct db_value uid = db_int(lookup->viewer.uid);

        if (lookup->id != 0)
                return db_query(db,
                                "SELECT id, n_runs FROM sessions WHERE id = ? AND (uid = ? OR ?)",
                                db_int(lookup->id), uid, db_int(lookup->viewer.sees_all));
        if (lookup->name) {
                /* The always-on sessions are the daemon's, and nobody calls under its uid. */
                bool falls_back = lookup->viewer.sees_all &&
                                  !db_number(db,
                                             "SELECT 1 FROM sessions INDEXED BY sessions_by_name"
                                             " WHERE name = ? AND uid = ?",
                                             db_text(lookup->name), uid);

                return db_query(db,
                                "SELECT id, n_runs FROM sessions INDEXED BY sessions_by_name"
                                " WHERE name = ? AND (uid = ? OR (? AND always_on))"
                                " ORDER BY id DESC",
                                db_text(lookup->name), uid, db_int(falls_back));
        }
        return db_query(db, "SELECT id, n_runs FROM sessions WHERE uid = ? ORDER BY id DESC", uid);
}

static void refuse_session(const struct lookup *lookup, struct db *db)
{
        if (db_failed(db))
                return;

        error_hint(&db->error, "'pmuctl sessions' lists the sessions that you can see.");
        if (lookup->id != 0)
                refuse_absent_session(db, lookup->id);
        else if (lookup->name)
                db_refuse(db, ERROR_NOT_FOUND, "you have no session named '%s'", lookup->name);
        else
                db_refuse(db, ERROR_NOT_FOUND, "you have no sessions");
}

struct run_key lookup_resolve(const struct lookup *lookup, struct db *db)
{
        struct row row = find_session(lookup, db);

        if (!row_next(&row)) {
                refuse_session(lookup, db);
                return (struct run_key){ 0 };
        }

        struct run_key key = { row_int(&row, 0), row_int(&row, 1) };
        if (lookup->run == 0)
                return key;

        if (lookup->run > key.run) {
                error_hint(&db->error, "Runs count from 1, and it has had %" PRIu32 ".", key.run);
                refuse_absent_run(db, (struct run_key){ key.session, lookup->run });
        }
        key.run = lookup->run;
        return key;
}

static void require_written(struct db *db, const struct overlay *overlay, struct run_key key)
{
        if (db_failed(db) || !overlay_find(overlay, key.session, key.run))
                return;

        error_hint(&db->error, "Its totals can be read now, and the rest once writing resumes. "
                               "'pmuctl status' says what is in the way.");
        db_refuse(db, ERROR_STORAGE, "part of session %" PRIu64 " is still waiting to be written",
                  key.session);
}

struct run_key query_begin_page(const struct query *query, struct db *db,
                                const struct overlay *overlay, struct result **ret)
{
        struct run_key key = lookup_resolve(&query->lookup, db);

        require_written(db, overlay, key);
        *ret = result_read(db, overlay, key);
        return key;
}
