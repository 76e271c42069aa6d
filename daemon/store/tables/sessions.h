/* A session's record, and the bytes that it is charged. */
#pragma once

#include "daemon/store/tables/lookup.h"

enum {
        /* What a row is taken to cost beside its text and blobs. */
        ROW_BYTES = 40
};

/* Adds to what the session and its owner take up. Negative for what is removed. */
void session_charge(struct db *db, uint64_t session, int64_t bytes);
/* Says whether there was one. Its chunks and samples are left for retention to sweep up. */
bool session_remove(struct db *db, uint64_t session);

/* Without encodings. NULL after a failure. */
struct record *session_read(struct db *db, const struct overlay *overlay, uint64_t session);
void session_read_encodings(struct db *db, struct record *record);
/* Puts back what the record said when that run was made, if it has been staged again since. */
void session_read_staging(struct db *db, struct record *record, uint32_t run);

/* marks.c: what a client adds to a run: marks, and its threads' regions. */

/* These fill in the answer for the run of its result. */
void marks_read(struct db *db, struct stored_session *answer);
void regions_read(struct db *db, struct stored_session *answer);

/* load.c: reads whole sessions: one that a caller names, or those the last daemon left running. */

int load_unfinished(struct db *db, struct unfinished_run **ret, size_t *n_ret, struct error *err);
