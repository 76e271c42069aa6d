#include "daemon/store/tables/results.h"

#include "daemon/store/tables/cgroups.h"
#include "daemon/store/tables/result_blob.h"
#include "daemon/store/tables/sessions.h"

enum {
        /* The row of an event, a metric or a gap begins with its session, run and index. */
        N_KEY_COLUMNS = 3,
        MAX_COLUMNS = 32,
};

void result_add_run(struct db *db, const struct result *result)
{
        CLEANUP(buffer_clear) struct buffer cpus = { 0 };

        for (size_t i = 0; result->cpus && i < result->n_rows; i++)
                buffer_add_format(&cpus, "%s%d", i > 0 ? "," : "", result->cpus[i]);
        db_check(db, buffer_reserve(&cpus, 0));
        db_run(db,
               "INSERT INTO runs (session, run, started_at_us, elapsed_ns, n_events, cpus, "
               "topology)"
               " VALUES (?, ?, 0, 0, ?, ?, ?)",
               DB_RUN_KEY(*result), db_int(result->n_events),
               db_text(result->cpus ? cpus.data : NULL), db_text(result->topology));
}

static void insert_item(struct db *db, const char *sql, const struct result *result, size_t index,
                        const struct field *fields, const void *item)
{
        struct db_value values[MAX_COLUMNS + 1] = { DB_RUN_KEY(*result), db_int(index) };
        struct db_value *value = values + N_KEY_COLUMNS;

        FIELDS_FOREACH(field, fields) {
                if (field > fields && field[-1].type == FIELD_FLAG &&
                    !member_number(field - 1, item))
                        *value++ = DB_NULL;
                else if (field->type == FIELD_TEXT)
                        *value++ = db_text(*member_text(field, item));
                else if (field->type == FIELD_CHOICE)
                        *value++ = db_text(field->choices[member_number(field, item)]);
                else if (field->type == FIELD_REAL)
                        *value++ = db_real(*(const double *)member_at(field, item));
                else if (field->type == FIELD_NUMBER)
                        *value++ = db_int(member_number(field, item));
        }
        row_finish(db_query_values(db, sql, values));
}

static void write_events(struct db *db, const struct result *result)
{
        for (size_t i = 0; i < result->n_events; i++) {
                insert_item(db,
                            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                            result, i, result_event_fields, &result->events[i]);
                for (size_t row = 0; row < result->n_rows; row++)
                        db_run(db, "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                               DB_RUN_KEY(*result), db_int(i), db_int(row),
                               result->cpus ? db_int(result->cpus[row]) : DB_NULL,
                               DB_COUNT(&result->totals[i * result->n_rows + row]));
        }
}

static void write_lists(struct db *db, const struct result *result)
{
        for (size_t i = 0; i < result->n_metrics; i++)
                insert_item(db, "INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?, ?)", result, i,
                            metric_fields, &result->metrics[i]);

        for (size_t i = 0; i < result->n_gaps; i++)
                insert_item(db, "INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)", result, i,
                            gap_fields, &result->gaps[i]);

        for (size_t i = 0; i < result->n_threads; i++) {
                const struct result_thread *thread = &result->threads[i];

                db_run(db, "INSERT INTO threads VALUES (?, ?, ?, ?, ?)", DB_RUN_KEY(*result),
                       db_int(i), db_int(thread->tid), db_text(thread->name));
                for (size_t event = 0; event < result->n_events; event++)
                        db_run(db, "INSERT INTO thread_counts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                               DB_RUN_KEY(*result), db_int(i), db_int(event),
                               DB_COUNT(&thread->counts[event]));
        }
}

static void delete_rows(struct db *db, const struct result *result)
{
        static const char *const statements[] = {
                "DELETE FROM events WHERE session = ? AND run = ?",
                "DELETE FROM totals WHERE session = ? AND run = ?",
                "DELETE FROM metrics WHERE session = ? AND run = ?",
                "DELETE FROM gaps WHERE session = ? AND run = ?",
                "DELETE FROM threads WHERE session = ? AND run = ?",
                "DELETE FROM thread_counts WHERE session = ? AND run = ?",
        };

        for (size_t i = 0; i < ARRAY_SIZE(statements); i++)
                db_run(db, statements[i], DB_RUN_KEY(*result));
}

/* These two give the bytes that they take. */
static size_t write_rows(struct db *db, const struct result *result)
{
        db_run(db, "DELETE FROM live_runs WHERE session = ? AND run = ?", DB_RUN_KEY(*result));
        write_events(db, result);
        write_lists(db, result);
        return ROW_BYTES * (1 + result->n_events * (1 + result->n_rows + result->n_threads) +
                            result->n_metrics + result->n_gaps + result->n_threads);
}

static size_t write_blob(struct db *db, const struct result *result, const struct buffer *resume)
{
        CLEANUP(buffer_clear) struct buffer blob = { 0 };

        db_check(db, result_encode(result, &blob) == 0);
        db_run(db,
               "INSERT INTO live_runs VALUES (?1, ?2, ?3, ?4)"
               " ON CONFLICT DO UPDATE SET resume = ?3, result = ?4",
               DB_RUN_KEY(*result), db_blob(resume->data, resume->size),
               db_blob(blob.data, blob.size));
        return ROW_BYTES + resume->size + blob.size;
}

bool result_require_run(struct db *db, struct run_key key)
{
        if (!db_number(db, "SELECT 1 FROM runs WHERE session = ? AND run = ?", DB_RUN_KEY(key)))
                refuse_absent_run(db, key);
        return !db_failed(db);
}

int64_t result_write(struct db *db, const struct result *result, const struct buffer *resume)
{
        struct row row = db_query(
                db,
                "SELECT ending IS NOT NULL, result_bytes FROM runs WHERE session = ? AND run = ?",
                DB_RUN_KEY(*result));
        if (!row_next(&row)) {
                refuse_absent_run(db, (struct run_key){ result->session, result->run });
                return 0;
        }

        bool had_ended = row_int(&row, 0);
        uint64_t old_bytes = row_int(&row, 1);
        if (had_ended && result->ending == ENDING_NONE)
                db_refuse(db, ERROR_BAD_STATE, "run %" PRIu32 " of session %" PRIu64 " has ended",
                          result->run, result->session);
        else if (had_ended)
                delete_rows(db, result);

        size_t bytes = result->ending == ENDING_NONE ? write_blob(db, result, resume)
                                                     : write_rows(db, result);
        db_run(db,
               "UPDATE runs SET ending = ?3, started_at_us = ?4, elapsed_ns = ?5, result_bytes = "
               "?6,"
               " reason = ?7 WHERE session = ?1 AND run = ?2",
               DB_RUN_KEY(*result), db_text(ending_names[result->ending]),
               db_int(result->started_at_us), db_int(result->elapsed_ns), db_int(bytes),
               db_text(result->reason));
        return (int64_t)(bytes - old_bytes);
}

struct run_summary result_summary(const struct row *row, const struct overlay *overlay,
                                  uint64_t session)
{
        struct run_summary summary = {
                .run = row_int(row, 0),
                .ending = row_enum(row, 1, ending_names),
                .started_at_us = (int64_t)row_int(row, 2),
                .elapsed_ns = row_int(row, 3),
        };

        overlay_summary(overlay, session, &summary);
        return summary;
}

static struct result *read_blob(struct db *db, struct run_key key)
{
        struct row row = db_query(db, "SELECT result FROM live_runs WHERE session = ? AND run = ?",
                                  DB_RUN_KEY(key));
        struct result *result = NULL;

        int r = row_next(&row) ? result_decode(&result, row_blob(&row, 0)) : -EBADMSG;
        if (db_check(db, r != -ENOMEM) && r < 0)
                db_fail_damaged(db, "a result");
        return result;
}

static struct result *read_layout(struct db *db, size_t n_events, const char *cpu_list)
{
        int cpus[LIMIT_CPUS];
        size_t n_rows = 0;

        for (const char *next = cpu_list; next && *next && n_rows < LIMIT_CPUS;) {
                char *end;

                cpus[n_rows++] = (int)strtol(next, &end, 10);
                next = end + (*end == ',');
        }

        struct result *result =
                cpu_list ? result_new(n_events, cpus, n_rows) : result_new(n_events, NULL, 1);
        db_check(db, result);
        return result;
}

/* The item is NULL if there was no memory for it. */
static void read_item(const struct row *row, const struct field *fields, void *item)
{
        int column = N_KEY_COLUMNS;

        for (const struct field *field = fields; db_check(row->db, item) && field->name; field++) {
                if (field->type == FIELD_FLAG)
                        member_set_number(field, item, !row_is_null(row, column));
                else if (field->type == FIELD_TEXT)
                        *member_text(field, item) = row_copy(row, column++);
                else if (field->type == FIELD_CHOICE)
                        member_set_number(field, item,
                                          row_name(row, column++, field->choices, field->max));
                else if (field->type == FIELD_REAL)
                        *(double *)member_at(field, item) = row_real(row, column++);
                else
                        member_set_number(field, item, row_int(row, column++));
        }
}

static void read_lists(struct db *db, struct result *result)
{
        struct row row =
                db_query(db, "SELECT * FROM events WHERE session = ? AND run = ? ORDER BY event",
                         DB_RUN_KEY(*result));

        for (size_t i = 0; i < result->n_events && !db_failed(db); i++) {
                if (row_next(&row))
                        read_item(&row, result_event_fields, &result->events[i]);
                else
                        db_fail_damaged(db, "a result");
        }

        row = db_query(db, "SELECT * FROM metrics WHERE session = ? AND run = ? ORDER BY position",
                       DB_RUN_KEY(*result));
        while (row_next(&row))
                read_item(&row, metric_fields, ARRAY_APPEND(result->metrics, result->n_metrics));

        row = db_query(db, "SELECT * FROM gaps WHERE session = ? AND run = ? ORDER BY position",
                       DB_RUN_KEY(*result));
        while (row_next(&row))
                read_item(&row, gap_fields, ARRAY_APPEND(result->gaps, result->n_gaps));
}

static void read_totals(struct db *db, struct result *result)
{
        struct row row = db_query(db,
                                  "SELECT event, position, quality, value, raw, enabled_ns,"
                                  " running_ns FROM totals WHERE session = ? AND run = ?",
                                  DB_RUN_KEY(*result));

        while (row_next(&row)) {
                size_t event = row_index(&row, 0, result->n_events);
                size_t position = row_index(&row, 1, result->n_rows);

                if (!db_failed(db))
                        result->totals[event * result->n_rows + position] = row_count(&row, 2);
        }
}

static void read_threads(struct db *db, struct result *result)
{
        struct row row = db_query(
                db, "SELECT tid, name FROM threads WHERE session = ? AND run = ? ORDER BY thread",
                DB_RUN_KEY(*result));

        while (row_next(&row)) {
                const char *name = row_text(&row, 1);

                db_check(db, result_add_thread(result, (pid_t)row_int(&row, 0), name ? name : ""));
        }
        if (result->n_threads == 0)
                return;

        row = db_query(db,
                       "SELECT thread, event, quality, value, raw, enabled_ns, running_ns"
                       " FROM thread_counts WHERE session = ? AND run = ?",
                       DB_RUN_KEY(*result));
        while (row_next(&row)) {
                size_t thread = row_index(&row, 0, result->n_threads);
                size_t event = row_index(&row, 1, result->n_events);

                if (!db_failed(db))
                        result->threads[thread].counts[event] = row_count(&row, 2);
        }
}

static struct result *read_stored(struct db *db, struct run_key key)
{
        struct row row =
                db_query(db,
                         "SELECT ending, started_at_us, elapsed_ns, n_events, cpus, topology,"
                         " reason FROM runs WHERE session = ? AND run = ?",
                         DB_RUN_KEY(key));
        if (!row_next(&row)) {
                refuse_absent_run(db, key);
                return NULL;
        }
        if (row_is_null(&row, 0))
                return read_blob(db, key);

        struct result *result = read_layout(db, row_index(&row, 3, UINT16_MAX), row_text(&row, 4));
        if (!result)
                return NULL;

        result->session = key.session;
        result->run = key.run;
        result->state = STATE_STOPPED;
        result->ending = row_enum(&row, 0, ending_names);
        result->started_at_us = (int64_t)row_int(&row, 1);
        result->elapsed_ns = row_int(&row, 2);
        result->topology = row_copy(&row, 5);
        result->reason = row_copy(&row, 6);
        read_lists(db, result);
        read_totals(db, result);
        read_threads(db, result);
        return result;
}

struct result *result_read(struct db *db, const struct overlay *overlay, struct run_key key)
{
        const struct held_run *held = overlay_find(overlay, key.session, key.run);
        CLEANUP(result_free) struct result *result = NULL;

        if (key.run == 0)
                result = result_new(0, NULL, 1);
        else if (held && held->result)
                result = result_copy(held->result);
        else
                result = read_stored(db, key);
        if (!db_check(db, result))
                return NULL;

        result->session = key.session;
        if (result->cpus && !result->cgroups.is_known)
                cgroups_read_totals(db, result);
        return steal(result);
}
