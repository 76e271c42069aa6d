/* Writes a run's intervals as chunks, and merges small chunks into large ones as they come. */
#pragma once

#include "daemon/store/tables/lookup.h"
#include "daemon/store/tables/step.h"

/* A final chunk's summary is a chunk too: its intervals merged by this step, with their peaks. */
#define SUMMARY_STEP_NS (60 * NS_PER_S)

/* Appends the series to packed, as chunks. */
int intervals_pack(const struct series *series, struct shape shape, struct buffer *packed);

/* These two give the change in bytes, for the caller to charge. */
int64_t intervals_append(struct db *db, struct run_key key, const struct result *layout,
                         const struct buffer *packed);
/* Merges what is left when a run ends. */
int64_t intervals_close(struct db *db, struct run_key key, const struct result *layout);
