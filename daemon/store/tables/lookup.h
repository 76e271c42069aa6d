/* Finds the session and the run that a query is about. */
#pragma once

#include "daemon/store/engine/query.h"

/* The run is 0 if the session has had none. */
struct run_key {
        uint64_t session;
        uint32_t run;
};

#define DB_RUN_KEY(key) db_int((key).session), db_int((key).run)

/* Writes and queries say not_found in the same words. */
void refuse_absent_session(struct db *db, uint64_t session);
void refuse_absent_run(struct db *db, struct run_key key);

/* Refuses with not_found. */
struct run_key lookup_resolve(const struct lookup *lookup, struct db *db);
/*
 * For a page of what a run has stored: gives the run's key and its result, which is NULL after a
 * failure. It fails if some of the run is still in the backlog, where queries do not look.
 */
struct run_key query_begin_page(const struct query *query, struct db *db,
                                const struct overlay *overlay, struct result **ret);
