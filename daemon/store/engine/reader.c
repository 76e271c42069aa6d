#include "daemon/store/engine/reader.h"

#include <sys/resource.h>

#include "daemon/store/engine/committer.h"

enum {
        /* With every CPU summing a profile, drains and short answers still get one at once. */
        LONG_QUERY_NICENESS = 5
};

void reader_run(struct reader *reader, struct query *query)
{
        struct shared *shared = reader->shared;
        struct db **slot = &reader->dbs[query->job.thread];
        struct overlay overlay = { 0 };

        /* On Linux this is the thread's own. */
        if (query->kind->length == QUERY_LONG)
                setpriority(PRIO_PROCESS, 0, LONG_QUERY_NICENESS);
        if (!*slot && db_open(slot, shared->file.path, &query->error) < 0)
                return;

        struct db *db = *slot;
        db->cancelled = &query->cancelled;
        db_run(db, "BEGIN");
        if (db_check(db, overlay_take(&overlay, &shared->backlog) == 0))
                query->kind->run(query, db, &overlay);
        overlay_clear(&overlay);
        db->cancelled = NULL;

        if (db_end(db, &query->error) < 0 && db_is_corrupt(db))
                health_set_corrupt(&shared->health, &query->error);
        /* It would keep the writer from opening the file anew, or miss what that then writes. */
        if (db->read_only)
                db_free(steal(*slot));
}

void reader_stop(struct reader *reader)
{
        worker_free(steal(reader->worker));
        for (size_t i = 0; i < ARRAY_SIZE(reader->dbs); i++)
                db_free(steal(reader->dbs[i]));
}
