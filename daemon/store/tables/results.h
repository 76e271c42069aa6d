/* A run's result in the file: a blob while the run lasts, and plain rows once it has ended. */
#pragma once

#include "daemon/store/tables/lookup.h"

/* Adds the row of a run that has no result yet. */
void result_add_run(struct db *db, const struct result *result);
/* Replaces what is stored. Gives the change in bytes, for the caller to charge. */
int64_t result_write(struct db *db, const struct result *result, const struct buffer *resume);

/* For run 0, the result of a session that has had none. NULL after a failure. */
struct result *result_read(struct db *db, const struct overlay *overlay, struct run_key key);
/* Refuses with not_found, and gives false, unless the run is there. */
bool result_require_run(struct db *db, struct run_key key);

/* For queries that select these first. */
#define SUMMARY_COLUMNS "run, ending, started_at_us, elapsed_ns"
struct run_summary result_summary(const struct row *row, const struct overlay *overlay,
                                  uint64_t session);
