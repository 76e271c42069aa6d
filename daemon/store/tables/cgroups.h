/* A run's rows for cgroups. They are written apart from its result, and less often. */
#pragma once

#include "daemon/store/engine/db.h"
#include "daemon/store/store.h"

/* Replaces the totals with the result's, and appends the intervals. It is retried if it fails. */
int store_add_cgroups(struct store *store, const struct result *result,
                      struct cgroup_interval *intervals, size_t n_intervals);

void cgroups_read_totals(struct db *db, struct result *result);
/* Sums the rows of each of the page's intervals. */
void cgroups_read_page(struct db *db, struct series_page *page);
