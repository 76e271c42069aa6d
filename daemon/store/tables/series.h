/* What other queries on intervals share with the one for pages. */
#pragma once

#include "daemon/store/tables/lookup.h"

/* Fills in a page that has only its result. The caller frees what it adds, even after a failure. */
void series_read_page(struct db *db, struct run_key key, struct series_query wanted,
                      struct series_page *page);
