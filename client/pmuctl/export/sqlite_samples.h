/*
 * `samples` as a view. What samples share is stored once, in a few tables of parts, and a sample's
 * own row has only its time, its period and the ids of its parts.
 */
#pragma once

#include <sqlite3.h>

#include "client/pmuctl/export/tables.h"

struct packed_samples;

/* Where this, add or end_page gives false, the connection has the reason. Free it even then. */
bool packed_samples_new(struct packed_samples **ret, sqlite3 *db, const struct export_table *table,
                        int64_t started_at_us);
void packed_samples_free(struct packed_samples *samples);

/* Takes the next distinct sample of a page. */
bool packed_samples_add(struct packed_samples *samples, const struct cell *cells);
/* Whether the page's occurrences are whole, and all of samples that were added. */
bool packed_samples_fit(const struct packed_samples *samples, const struct value *occurrences);
/* Stores a row for each of them. They must fit. */
bool packed_samples_end_page(struct packed_samples *samples, const struct value *occurrences);
