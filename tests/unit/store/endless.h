/* A query that reads until it is cancelled. */
#pragma once

#include "daemon/store/engine/query.h"

struct endless {
        atomic_bool begun;
        bool failed;
};

static inline void endless_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct endless *endless = query->context;

        endless->begun = true;
        while (db_number(db, "SELECT 1"))
                usleep(1000);
}

static inline void endless_done(void *context, const struct error *err, void *page)
{
        struct endless *endless = context;

        endless->failed = err;
}

static inline void endless_clear(struct query *query)
{
}

static inline int endless_query(struct endless *endless, struct store *store, struct viewer viewer)
{
        static const struct query_kind kind = { endless_run, endless_clear, sizeof(struct query) };

        *endless = (struct endless){ 0 };
        return store_query(store, viewer, NULL, &(struct query){ &kind, endless_done, endless });
}
