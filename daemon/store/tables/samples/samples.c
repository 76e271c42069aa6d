/* Writes batches of samples. sample_pages.c reads them. */
#include "daemon/store/tables/samples/samples.h"

#include "daemon/store/tables/results.h"
#include "daemon/store/tables/sessions.h"

#define END_EARLIER_SEGMENTS(table)                                                                \
        "UPDATE " table " SET end_ns = ?4"                                                         \
        " WHERE session = ?1 AND run = ?2 AND end_ns IS NULL AND segment < ?3"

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
        if (batch->samples.size > 0)
                db_run(db, "INSERT INTO sample_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       DB_RUN_KEY(key), db_int(batch->number), db_int(batch->segment),
                       db_int(batch->first_ns), db_int(batch->last_ns), db_int(batch->restricted),
                       db_int(row_bytes(&batch->samples)), db_buffer(&batch->samples));
        session_charge(db, key.session,
                       row_bytes(&batch->names) + row_bytes(&batch->dictionary) +
                               row_bytes(&batch->samples));
}

static void add_samples_free(struct write *write)
{
        struct add_samples *add = CONTAINER_OF(write, struct add_samples, write);

        sample_batch_free(add->batch);
        free(add);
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
        static const struct write_kind kind = { add_samples_apply, add_samples_free,
                                                add_samples_size };

        struct add_samples *add = malloc(sizeof(*add));
        if (!add) {
                sample_batch_free(batch);
                return -ENOMEM;
        }

        *add = (struct add_samples){ { &kind, session, run }, batch };
        return store_write(store, &add->write, NULL, NULL);
}
