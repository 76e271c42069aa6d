#include "daemon/store/tables/sessions.h"

struct put_session {
        struct write write;
        struct record *record;
};

void session_charge(struct db *db, uint64_t session, int64_t bytes)
{
        if (bytes != 0)
                db_run(db, "UPDATE sessions SET bytes = bytes + ? WHERE id = ?", db_int(bytes),
                       db_int(session));
}

bool session_remove(struct db *db, uint64_t session)
{
        return db_run(db, "DELETE FROM sessions WHERE id = ?", db_int(session)) > 0;
}

/* What the stored record is charged. 0 if there is none. */
static int64_t record_bytes(struct db *db, uint64_t session)
{
        return (int64_t)db_number(
                db,
                "SELECT ?2 * 4 + length(CAST(printf('%s%s%s%s%s%s%s', name, user, host, kernel,"
                "                                   cpu_model, command, config) AS BLOB))"
                " + ?2 * (SELECT count(*) FROM encodings WHERE session = ?1)"
                " + 2 * (SELECT total(length(CAST(key || value AS BLOB))) FROM labels"
                "        WHERE session = ?1)"
                " FROM sessions WHERE id = ?1",
                db_int(session), db_int(ROW_BYTES));
}

static void write_details(struct db *db, const struct record *record)
{
        struct db_value session = db_int(record->session);

        for (size_t i = 0; i < record->n_labels; i++)
                db_run(db, "INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?)", session, db_int(i),
                       db_text(record->labels[i].key), db_text(record->labels[i].value));

        for (size_t i = 0; i < record->n_encodings; i++) {
                const struct encoding_record *encoding = &record->encodings[i];

                db_run(db, "INSERT INTO encodings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", session,
                       db_int(i), db_int(encoding->event), db_text(encoding->name),
                       db_text(encoding->pmu), db_int(encoding->type), db_int(encoding->config[0]),
                       db_int(encoding->config[1]), db_int(encoding->config[2]));
        }
}

/* The runs so far keep the target and the command that they had. */
static void keep_staging(struct db *db, uint64_t session)
{
        if (db_run(db,
                   "INSERT OR IGNORE INTO earlier_stagings"
                   " SELECT id, n_runs, host, kernel, cpu_model, command, config"
                   " FROM sessions WHERE id = ? AND n_runs > 0",
                   db_int(session)) == 0)
                return;

        db_run(db,
               "UPDATE sessions SET bytes = bytes + ? + length(CAST("
               "  printf('%s%s%s%s%s', host, kernel, cpu_model, command, config) AS BLOB))"
               " WHERE id = ?",
               db_int(ROW_BYTES), db_int(session));
}

static void put_session_apply(struct write *write, struct db *db)
{
        const struct record *record = CONTAINER_OF(write, struct put_session, write)->record;
        struct db_value session = db_int(record->session);
        int64_t old_bytes = record_bytes(db, record->session);

        if (old_bytes > 0) {
                keep_staging(db, record->session);
                db_run(db, "DELETE FROM labels WHERE session = ?", session);
                db_run(db, "DELETE FROM encodings WHERE session = ?", session);
        }
        db_run(db,
               "INSERT INTO sessions (id, uid, name, created_at_us, active_at_us, always_on, user,"
               "                      pid, tid, birth, host, kernel, cpu_model, command, config)"
               " VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)"
               " ON CONFLICT DO UPDATE SET name = ?3, created_at_us = ?4, active_at_us = ?15,"
               "  always_on = ?5, user = ?6, pid = ?7, tid = ?8, birth = ?9, host = ?10,"
               "  kernel = ?11, cpu_model = ?12, command = ?13, config = ?14",
               session, db_int(record->uid), db_text(record->name), db_int(record->created_at_us),
               db_int(record->always_on), db_text(record->user), db_int(record->process.pid),
               db_int(record->process.tid), db_int(record->process.birth), db_text(record->host),
               db_text(record->kernel), db_text(record->cpu_model), db_text(record->command),
               db_text(record->config), db_int(wall_clock_us()));
        write_details(db, record);
        session_charge(db, record->session, record_bytes(db, record->session) - old_bytes);
}

static void put_session_clear(struct write *write)
{
        record_free(CONTAINER_OF(write, struct put_session, write)->record);
}

int store_put_session(struct store *store, struct record *record, store_written *done,
                      void *context)
{
        static const struct write_kind kind = { put_session_apply, put_session_clear };
        struct put_session put = { { &kind, record->session }, record };

        return store_write(store, &put.write, sizeof(put), done, context);
}

static void delete_apply(struct write *write, struct db *db)
{
        if (!session_remove(db, write->session))
                refuse_absent_session(db, write->session);
}

int store_delete_session(struct store *store, uint64_t session, store_written *done, void *context)
{
        static const struct write_kind kind = { delete_apply, .deletes = true };
        struct write write = { &kind, session, .durable = true };

        return store_write(store, &write, sizeof(write), done, context);
}

static void read_labels(struct db *db, struct record *record)
{
        struct row row =
                db_query(db, "SELECT key, value FROM labels WHERE session = ? ORDER BY position",
                         db_int(record->session));

        while (row_next(&row))
                db_check(db, labels_add(&record->labels, &record->n_labels, row_text(&row, 0),
                                        row_text(&row, 1)) == 0);
}

struct record *session_read(struct db *db, const struct overlay *overlay, uint64_t session)
{
        struct row row = db_query(db,
                                  "SELECT uid, user, name, always_on, created_at_us, config, pid,"
                                  " tid, birth, command, host, kernel, cpu_model, state, n_runs"
                                  " FROM sessions WHERE id = ?",
                                  db_int(session));
        if (!row_next(&row)) {
                db_fail_damaged(db, "a session");
                return NULL;
        }

        CLEANUP(record_free) struct record *record = calloc(1, sizeof(*record));
        if (!db_check(db, record))
                return NULL;

        *record = (struct record){
                .session = session,
                .uid = row_int(&row, 0),
                .user = row_copy(&row, 1),
                .name = row_copy(&row, 2),
                .always_on = row_int(&row, 3),
                .created_at_us = (int64_t)row_int(&row, 4),
                .config = row_copy(&row, 5),
                .process = { (pid_t)row_int(&row, 6), (pid_t)row_int(&row, 7), row_int(&row, 8) },
                .command = row_copy(&row, 9),
                .host = row_copy(&row, 10),
                .kernel = row_copy(&row, 11),
                .cpu_model = row_copy(&row, 12),
                .state = row_enum(&row, 13, state_names),
                .n_runs = row_int(&row, 14),
        };
        read_labels(db, record);
        overlay_record(overlay, record);
        return db_failed(db) ? NULL : steal(record);
}

void session_read_encodings(struct db *db, struct record *record)
{
        struct row row = db_query(db,
                                  "SELECT event, name, pmu, type, config, config1, config2"
                                  " FROM encodings WHERE session = ? ORDER BY position",
                                  db_int(record->session));

        while (row_next(&row)) {
                struct encoding_record *encoding =
                        ARRAY_APPEND(record->encodings, record->n_encodings);
                if (!db_check(db, encoding))
                        return;

                *encoding = (struct encoding_record){
                        .event = row_int(&row, 0),
                        .name = row_copy(&row, 1),
                        .pmu = row_copy(&row, 2),
                        .type = row_int(&row, 3),
                        .config = { row_int(&row, 4), row_int(&row, 5), row_int(&row, 6) },
                };
        }
}

void session_read_staging(struct db *db, struct record *record, uint32_t run)
{
        char **texts[] = { &record->host, &record->kernel, &record->cpu_model, &record->command,
                           &record->config };
        struct row row = db_query(db,
                                  "SELECT host, kernel, cpu_model, command, config"
                                  " FROM earlier_stagings WHERE session = ? AND last_run >= ?"
                                  " ORDER BY last_run LIMIT 1",
                                  db_int(record->session), db_int(run));

        while (row_next(&row))
                for (int i = 0; i < (int)ARRAY_SIZE(texts); i++)
                        db_check(db, string_set(texts[i], row_text(&row, i)) >= 0);
}
