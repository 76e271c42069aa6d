/* What a client adds to a run: marks, and its threads' regions. */
#pragma once

#include "daemon/store/tables/lookup.h"

/* These fill in the answer for the run of its result. */
void marks_read(struct db *db, struct stored_session *answer);
void regions_read(struct db *db, struct stored_session *answer);
