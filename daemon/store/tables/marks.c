#include "daemon/store/tables/sessions.h"

#include "daemon/store/tables/results.h"

struct add_mark {
        struct write write;
        const struct mark *mark;
        size_t n_events;
};

struct put_regions {
        struct write write;
        const struct region *regions;
        size_t n_regions;
};

static int64_t rows_bytes(const char *text, size_t n_counts)
{
        return (int64_t)(ROW_BYTES * (1 + n_counts) + (text ? strlen(text) : 0));
}

static void add_mark_apply(struct write *write, struct db *db)
{
        const struct add_mark *add = CONTAINER_OF(write, struct add_mark, write);
        const struct mark *mark = add->mark;
        struct run_key key = { write->session, write->run };

        result_require_run(db, key);
        uint64_t index =
                db_number(db, "SELECT max(mark) + 1 FROM marks WHERE session = ? AND run = ?",
                          DB_RUN_KEY(key));
        if (index >= LIMIT_MARKS)
                db_refuse(db, ERROR_LIMIT, "a run can have no more than %d marks", LIMIT_MARKS);

        db_run(db, "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?)", DB_RUN_KEY(key), db_int(index),
               db_text(mark->label), db_int(mark->from_ns), db_int(mark->time_ns),
               mark->units > 0 ? db_int(mark->units) : DB_NULL);
        for (size_t i = 0; i < add->n_events; i++)
                db_run(db, "INSERT INTO mark_counts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       DB_RUN_KEY(key), db_int(index), db_int(i), DB_COUNT(&mark->counts[i]));
        session_charge(db, key.session, rows_bytes(mark->label, add->n_events));
}

int store_add_mark(struct store *store, uint64_t session, uint32_t run, const struct mark *mark,
                   size_t n_events, store_written *done, void *context)
{
        static const struct write_kind kind = { add_mark_apply };
        struct add_mark add = { { &kind, session, run }, mark, n_events };

        return store_write(store, &add.write, sizeof(add), done, context);
}

static int64_t names_bytes(struct db *db, struct run_key key, uint64_t region)
{
        return (int64_t)db_number(
                db,
                "SELECT sum(length(CAST(name || ifnull(unit, '') AS BLOB)))"
                " FROM region_counts WHERE session = ? AND run = ? AND region = ?",
                DB_RUN_KEY(key), db_int(region));
}

/* Clients show a run's regions as one table. */
static void check_same_events(struct db *db, struct run_key key, uint64_t region)
{
        if (db_number(db,
                      "SELECT 1 FROM region_counts"
                      " WHERE session = ? AND run = ? AND region IN (0, ?)"
                      " GROUP BY event, name HAVING count(*) = 1 AND name IS NOT NULL",
                      DB_RUN_KEY(key), db_int(region)))
                db_refuse(db, ERROR_INVALID_PARAMS,
                          "a run's regions must all name the same events");
}

/* A region keeps its place when it is replaced. Gives the change in bytes. */
static int64_t put_region(struct db *db, struct run_key key, const struct region *region)
{
        int64_t bytes = rows_bytes(region->name, region->n_counts);
        uint64_t index;

        struct row row = db_query(db,
                                  "SELECT region, n_counts FROM regions"
                                  " WHERE session = ? AND run = ? AND tid = ? AND name = ?",
                                  DB_RUN_KEY(key), db_int(region->tid), db_text(region->name));
        if (row_next(&row)) {
                index = row_int(&row, 0);
                bytes -= rows_bytes(region->name, row_int(&row, 1)) + names_bytes(db, key, index);
                db_run(db, "DELETE FROM region_counts WHERE session = ? AND run = ? AND region = ?",
                       DB_RUN_KEY(key), db_int(index));
        } else {
                index = db_number(
                        db, "SELECT max(region) + 1 FROM regions WHERE session = ? AND run = ?",
                        DB_RUN_KEY(key));
        }
        if (index >= LIMIT_REGIONS)
                db_refuse(db, ERROR_LIMIT, "a run can have no more than %d regions", LIMIT_REGIONS);

        db_run(db, "INSERT OR REPLACE INTO regions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
               DB_RUN_KEY(key), db_int(index), db_int(region->tid), db_text(region->name),
               db_text(region->thread), db_int(region->calls), db_int(region->units),
               db_int(region->n_counts));
        for (size_t i = 0; i < region->n_counts; i++) {
                const struct region_count *count = &region->counts[i];

                db_run(db, "INSERT INTO region_counts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       DB_RUN_KEY(key), db_int(index), db_int(i),
                       db_text(quality_names[count->quality]), db_int(count->value),
                       db_int(count->calls), db_int(count->units), db_text(count->name),
                       db_text(count->unit), count->name ? db_real(count->scale) : DB_NULL);
        }
        if (db_number(db, "SELECT 1 FROM regions WHERE session = ? AND run = ? AND region = 1",
                      DB_RUN_KEY(key)))
                check_same_events(db, key, MAX(index, 1));
        return bytes + names_bytes(db, key, index);
}

static void put_regions_apply(struct write *write, struct db *db)
{
        const struct put_regions *put = CONTAINER_OF(write, struct put_regions, write);
        struct run_key key = { write->session, write->run };
        int64_t bytes = 0;

        result_require_run(db, key);
        for (size_t i = 0; i < put->n_regions; i++)
                bytes += put_region(db, key, &put->regions[i]);
        session_charge(db, key.session, bytes);
}

int store_put_regions(struct store *store, uint64_t session, uint32_t run,
                      const struct region *regions, size_t n_regions, store_written *done,
                      void *context)
{
        static const struct write_kind kind = { put_regions_apply };
        struct put_regions put = { { &kind, session, run }, regions, n_regions };

        return store_write(store, &put.write, sizeof(put), done, context);
}

static void read_mark(const struct row *row, struct mark *mark, size_t n_events)
{
        *mark = (struct mark){
                .label = row_copy(row, 0),
                .from_ns = row_int(row, 1),
                .time_ns = row_int(row, 2),
                .units = row_int(row, 3),
                .counts = calloc(MAX(n_events, 1), sizeof(*mark->counts)),
        };
        db_check(row->db, mark->counts);
        for (size_t i = 0; mark->counts && i < n_events; i++)
                mark->counts[i].quality = QUALITY_NOT_COUNTED;
}

void marks_read(struct db *db, struct stored_session *answer)
{
        const struct result *result = answer->result;
        struct row row = db_query(db,
                                  "SELECT label, from_ns, time_ns, units FROM marks"
                                  " WHERE session = ? AND run = ? ORDER BY mark",
                                  DB_RUN_KEY(*result));

        while (row_next(&row)) {
                struct mark *mark = ARRAY_APPEND(answer->marks, answer->n_marks);

                if (db_check(db, mark))
                        read_mark(&row, mark, result->n_events);
        }
        if (answer->n_marks == 0)
                return;

        row = db_query(db,
                       "SELECT mark, event, quality, value, raw, enabled_ns, running_ns"
                       " FROM mark_counts WHERE session = ? AND run = ?",
                       DB_RUN_KEY(*result));
        while (row_next(&row)) {
                size_t mark = row_index(&row, 0, answer->n_marks);
                size_t event = row_index(&row, 1, result->n_events);

                if (!db_failed(db))
                        answer->marks[mark].counts[event] = row_count(&row, 2);
        }
}

static void read_region(const struct row *row, struct region *region)
{
        const char *thread = row_text(row, 2);

        *region = (struct region){
                .tid = (pid_t)row_int(row, 0),
                .name = row_copy(row, 1),
                .calls = row_int(row, 3),
                .units = row_int(row, 4),
                .n_counts = row_index(row, 5, UINT16_MAX),
        };
        snprintf(region->thread, sizeof(region->thread), "%s", thread ? thread : "");
        region->counts = calloc(MAX(region->n_counts, 1), sizeof(*region->counts));
        db_check(row->db, region->counts);
}

void regions_read(struct db *db, struct stored_session *answer)
{
        struct row row = db_query(db,
                                  "SELECT tid, name, thread, calls, units, n_counts FROM regions"
                                  " WHERE session = ? AND run = ? ORDER BY region",
                                  DB_RUN_KEY(*answer->result));

        while (row_next(&row)) {
                struct region *region = ARRAY_APPEND(answer->regions, answer->n_regions);

                if (db_check(db, region))
                        read_region(&row, region);
        }
        if (answer->n_regions == 0)
                return;

        row = db_query(db,
                       "SELECT region, event, value, calls, units, quality, name, unit, scale"
                       " FROM region_counts"
                       " WHERE session = ? AND run = ?",
                       DB_RUN_KEY(*answer->result));
        while (row_next(&row)) {
                struct region *region = &answer->regions[row_index(&row, 0, answer->n_regions)];
                size_t event = row_index(&row, 1, region->n_counts);

                if (!db_failed(db))
                        region->counts[event] = (struct region_count){
                                row_int(&row, 2),  row_int(&row, 3),
                                row_int(&row, 4),  row_enum(&row, 5, quality_names),
                                row_copy(&row, 6), row_copy(&row, 7),
                                row_real(&row, 8)
                        };
        }
}
