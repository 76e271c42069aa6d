/* Writes batches of samples. sample_pages.c reads them. */
#include "daemon/store/tables/samples/samples.h"

#include "daemon/store/tables/results.h"
#include "daemon/store/tables/sessions.h"

#define END_EARLIER_SEGMENTS(table)                                                                \
        "UPDATE " table " SET end_ns = ?4"                                                         \
        " WHERE session = ?1 AND run = ?2 AND end_ns IS NULL AND segment < ?3"

/* By then a segment has its names, and nobody pages through a profile that lacked some. */
#define MERGE_AFTER_NS (60 * NS_PER_S)

/* A table whose rows for one segment can be made one. Chunks stay, since cursors lead to them. */
struct piece_table {
        const char *list;
        const char *replace;
        const char *remove;
};

#define PIECE_TABLE(table)                                                                         \
        {                                                                                          \
                "SELECT batch, bytes, data FROM " table SEGMENT_IS " ORDER BY batch",              \
                        "UPDATE " table " SET bytes = ?5, data = ?6" SEGMENT_IS " AND batch = ?4", \
                        "DELETE FROM " table SEGMENT_IS " AND batch > ?4 AND batch <= ?5",         \
        }
#define SEGMENT_IS " WHERE session = ?1 AND run = ?2 AND segment = ?3"

static const struct piece_table piece_tables[] = { PIECE_TABLE("sample_dictionaries"),
                                                   PIECE_TABLE("sample_names") };

struct add_samples {
        struct write write;
        struct sample_batch *batch;
};

static int64_t row_bytes(const struct buffer *data)
{
        return data->size > 0 ? (int64_t)data->size + ROW_BYTES : 0;
}

static struct db_value db_buffer(const struct buffer *data)
{
        return db_blob(data->data, data->size);
}

static void add_dictionary(struct db *db, struct run_key key, const struct sample_batch *batch)
{
        /* A segment's dictionary and names expire with its last chunk, which is known only now. */
        db_run(db, END_EARLIER_SEGMENTS("sample_dictionaries"), DB_RUN_KEY(key),
               db_int(batch->segment), db_int(batch->first_ns));
        db_run(db, END_EARLIER_SEGMENTS("sample_names"), DB_RUN_KEY(key), db_int(batch->segment),
               db_int(batch->first_ns));
        db_run(db,
               "INSERT INTO sample_dictionaries (session, run, segment, batch, bytes, data)"
               " VALUES (?, ?, ?, ?, ?, ?)",
               DB_RUN_KEY(key), db_int(batch->segment), db_int(batch->number),
               db_int(row_bytes(&batch->dictionary)), db_buffer(&batch->dictionary));
}

/* It merges from the first row for as far as it can, and any others stay as they are. */
static void merge_pieces(struct db *db, const struct piece_table *table, struct run_key key,
                         uint64_t segment)
{
        CLEANUP(buffer_clear) struct buffer packed = { 0 };
        struct merged_columns merged = { 0 };
        uint64_t first = 0, last = 0;
        int64_t bytes = 0;

        struct row row = db_query(db, table->list, DB_RUN_KEY(key), db_int(segment));
        while (row_next(&row) && merged_columns_add(&merged, row_blob(&row, 2)) == 0) {
                last = row_int(&row, 0);
                first = first ?: last;
                bytes += (int64_t)row_int(&row, 1);
        }
        if (merged_columns_pack(&merged, &packed) < 0 || first == last)
                return;

        db_run(db, table->remove, DB_RUN_KEY(key), db_int(segment), db_int(first), db_int(last));
        db_run(db, table->replace, DB_RUN_KEY(key), db_int(segment), db_int(first),
               db_int(row_bytes(&packed)), db_buffer(&packed));
        session_charge(db, key.session, row_bytes(&packed) - bytes);
}

/* Those that have become old enough between the run's last chunk and this time. */
static void merge_segments(struct db *db, struct run_key key, uint64_t now_ns)
{
        for (uint64_t segment = 0;
             (segment = db_number(
                      db,
                      "SELECT min(segment) FROM sample_dictionaries"
                      " INDEXED BY sample_dictionaries_by_time"
                      " WHERE session = ?1 AND run = ?2 AND segment > ?3 AND end_ns <= ?4 - ?5"
                      " AND end_ns > (SELECT max(end_ns) FROM sample_chunks"
                      "  WHERE session = ?1 AND run = ?2) - ?5",
                      DB_RUN_KEY(key), db_int(segment), db_int(now_ns), db_int(MERGE_AFTER_NS)));)
                for (size_t i = 0; i < ARRAY_SIZE(piece_tables); i++)
                        merge_pieces(db, &piece_tables[i], key, segment);
}

static void add_samples_apply(struct write *write, struct db *db)
{
        const struct sample_batch *batch = CONTAINER_OF(write, struct add_samples, write)->batch;
        struct run_key key = { write->session, write->run };

        result_require_run(db, key);
        if (batch->keep_ns > 0)
                db_run(db,
                       "UPDATE runs SET keep_ns = ?3 WHERE session = ?1 AND run = ?2 AND keep_ns "
                       "IS NULL",
                       DB_RUN_KEY(key), db_int(batch->keep_ns));
        if (batch->names.size > 0)
                db_run(db,
                       "INSERT INTO sample_names (session, run, segment, batch, bytes, data)"
                       " VALUES (?, ?, ?, ?, ?, ?)",
                       DB_RUN_KEY(key), db_int(batch->segment), db_int(batch->number),
                       db_int(row_bytes(&batch->names)), db_buffer(&batch->names));
        if (batch->dictionary.size > 0)
                add_dictionary(db, key, batch);
        if (batch->samples.size > 0 && batch->is_frugal)
                merge_segments(db, key, batch->last_ns);
        if (batch->samples.size > 0)
                db_run(db, "INSERT INTO sample_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       DB_RUN_KEY(key), db_int(batch->number), db_int(batch->segment),
                       db_int(batch->first_ns), db_int(batch->last_ns), db_int(batch->restricted),
                       db_int(row_bytes(&batch->samples)), db_buffer(&batch->samples));
        session_charge(db, key.session,
                       row_bytes(&batch->names) + row_bytes(&batch->dictionary) +
                               row_bytes(&batch->samples));
}

static void add_samples_clear(struct write *write)
{
        sample_batch_free(CONTAINER_OF(write, struct add_samples, write)->batch);
}

static size_t add_samples_size(const struct write *write)
{
        const struct add_samples *add = CONTAINER_OF(write, struct add_samples, write);

        return sizeof(*add) + sizeof(*add->batch) + add->batch->names.capacity +
               add->batch->dictionary.capacity + add->batch->samples.capacity;
}

int store_add_samples(struct store *store, uint64_t session, uint32_t run,
                      struct sample_batch *batch)
{
        static const struct write_kind kind = { add_samples_apply, add_samples_clear,
                                                add_samples_size };
        struct add_samples add = { { &kind, session, run }, batch };

        return store_write(store, &add.write, sizeof(add), NULL, NULL);
}
