/* Runs queries: a thread with a connection, each made when it is first needed. */
#pragma once

#include "daemon/store/engine/query.h"

struct reader {
        struct shared *shared;
        struct worker *worker;
        struct db *db;
};

/* Runs the query on this thread, and leaves the outcome in its error. */
void reader_run(struct reader *reader, struct query *query);
/* Finishes every query first. The reader can be used again. */
void reader_stop(struct reader *reader);
