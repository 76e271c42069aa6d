#include "daemon/store/engine/reader.h"

#include "daemon/store/engine/committer.h"

void reader_run(struct reader *reader, struct query *query)
{
        struct shared *shared = reader->shared;
        struct overlay overlay = { 0 };

        if (!reader->db && db_open(&reader->db, shared->file.path, &query->error) < 0)
                return;

        struct db *db = reader->db;
        db_run(db, "BEGIN");
        if (db_check(db, overlay_take(&overlay, &shared->backlog) == 0))
                query->kind->run(query, db, &overlay);
        overlay_clear(&overlay);

        if (db_end(db, &query->error) < 0 && db_is_corrupt(db))
                health_set_corrupt(&shared->health, &query->error);
        /* It would keep the writer from opening the file anew, or miss what that then writes. */
        if (db->read_only)
                db_free(steal(reader->db));
}

void reader_stop(struct reader *reader)
{
        worker_free(steal(reader->worker));
        db_free(steal(reader->db));
}
