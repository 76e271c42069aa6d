/*
 * `samples` as a view. What samples share is stored once, in a few tables of parts, and a sample's
 * own row has only its time, its period and the ids of its parts.
 */
#pragma once

#include <sqlite3.h>

#include "client/pmuctl/export/tables/tables.h"

struct packed_samples;

/* -EIO from any of these: the connection has the reason. Free it even then. */
int packed_samples_new(struct packed_samples **ret, sqlite3 *db, const struct export_table *table,
                       int64_t started_at_us);
void packed_samples_free(struct packed_samples *samples);

/* Takes the next distinct sample of a page. */
int packed_samples_add(struct packed_samples *samples, const struct cell *cells);
/* Stores a row for each of the page's occurrences. -EBADMSG if they refer to what it lacks. */
int packed_samples_end_page(struct packed_samples *samples, const struct value *page);
