/* Runs queries: threads with a connection each, made when first needed. */
#pragma once

#include "daemon/store/engine/query.h"

struct reader {
        struct shared *shared;
        struct worker *worker;
        struct db *dbs[WORKER_MAX_THREADS];
};

/* Runs the query on its job's thread, and leaves the outcome in its error. */
void reader_run(struct reader *reader, struct query *query);
/* Finishes every query first. The reader can be used again. */
void reader_stop(struct reader *reader);
