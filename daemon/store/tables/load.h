/* Reads whole sessions: one that a caller names, or those that the last daemon left running. */
#pragma once

#include "daemon/store/tables/lookup.h"

int load_unfinished(struct db *db, struct unfinished_run **ret, size_t *n_ret, struct error *err);
