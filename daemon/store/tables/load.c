#include "daemon/store/tables/sessions.h"

#include "daemon/store/tables/results.h"

struct load {
        struct query query;
        enum detail detail;
        struct stored_session page;
};

static void read_runs(struct db *db, const struct overlay *overlay, struct stored_session *answer)
{
        const struct record *record = answer->record;
        struct row row = db_query(db,
                                  "SELECT " SUMMARY_COLUMNS " FROM runs"
                                  " WHERE session = ? AND run > ? - ? ORDER BY run",
                                  db_int(record->session), db_int(record->n_runs),
                                  db_int(STORE_MAX_RUNS_LISTED));

        while (row_next(&row)) {
                struct run_summary *summary = ARRAY_APPEND(answer->runs, answer->n_runs);

                if (db_check(db, summary))
                        *summary = result_summary(&row, overlay, record->session);
        }
}

static void load_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct load *load = CONTAINER_OF(query, struct load, query);
        struct stored_session *answer = &load->page;
        struct run_key key = lookup_resolve(&query->lookup, db);

        answer->record = session_read(db, overlay, key.session);
        if (!answer->record)
                return;
        session_read_encodings(db, answer->record);
        if (load->detail == DETAIL_RECORD)
                return;

        answer->result = result_read(db, overlay, key);
        if (!answer->result)
                return;
        if (query->lookup.run == 0)
                answer->result->state = answer->record->state;
        if (load->detail == DETAIL_RESULT)
                return;

        if (query->lookup.run != 0)
                session_read_staging(db, answer->record, key.run);
        read_runs(db, overlay, answer);
        marks_read(db, answer);
        regions_read(db, answer);
}

static void load_clear(struct query *query)
{
        struct stored_session *answer = &CONTAINER_OF(query, struct load, query)->page;

        record_free(answer->record);
        result_free(answer->result);
        free(answer->runs);
        marks_free(answer->marks, answer->n_marks);
        regions_free(answer->regions, answer->n_regions);
}

int store_load(struct store *store, struct viewer viewer, const struct session_ref *ref,
               enum detail detail, store_answered *done, void *context)
{
        static const struct query_kind kind = { load_run, load_clear, QUERY_STRUCT(load),
                                                QUERY_LOAD };
        struct load load = { { &kind, done, context }, detail };

        return store_query(store, viewer, ref, &load.query);
}

static void read_unfinished(const struct row *row, struct unfinished_run *run)
{
        const struct overlay nothing = { 0 };
        struct run_key key = { row_int(row, 0), row_int(row, 1) };
        struct cursor resume = row_blob(row, 2);

        buffer_add(&run->resume, resume.data, resume.size);
        db_check(row->db, !run->resume.failed);
        run->result = result_read(row->db, &nothing, key);
        run->record = session_read(row->db, &nothing, key.session);
        if (run->record)
                session_read_encodings(row->db, run->record);
}

int load_unfinished(struct db *db, struct unfinished_run **ret, size_t *n_ret, struct error *err)
{
        struct unfinished_run *runs = NULL;
        size_t n_runs = 0;

        db_run(db, "BEGIN");
        struct row row =
                db_query(db, "SELECT session, run, resume FROM live_runs ORDER BY session, run");
        while (row_next(&row)) {
                struct unfinished_run *run = ARRAY_APPEND(runs, n_runs);

                if (db_check(db, run))
                        read_unfinished(&row, run);
        }

        int r = db_end(db, err);
        if (r < 0) {
                unfinished_runs_free(runs, n_runs);
                return r;
        }
        *ret = runs;
        *n_ret = n_runs;
        return 0;
}

void unfinished_runs_free(struct unfinished_run *runs, size_t n_runs)
{
        for (size_t i = 0; i < n_runs; i++) {
                record_free(runs[i].record);
                result_free(runs[i].result);
                buffer_clear(&runs[i].resume);
        }
        free(runs);
}
