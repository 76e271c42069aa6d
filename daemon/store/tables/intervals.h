/* Writes a run's intervals as chunks, and merges small chunks into large ones as they come. */
#pragma once

#include "daemon/model/series.h"
#include "daemon/store/tables/chunk.h"
#include "daemon/store/tables/lookup.h"

/* A chunk's summary is a chunk too: its intervals, merged by this step. */
#define SUMMARY_STEP_NS (60 * NS_PER_S)

/*
 * An interval belongs to the step in which it begins: a drain is always a little late, so the last
 * of a step ends in the next. One of no length stays with that before, as no cursor could part
 * them.
 */
static inline bool interval_leaves_step(const struct interval *interval, uint64_t step_from_ns,
                                        uint64_t step_ns)
{
        return interval->from_ns / step_ns != step_from_ns / step_ns &&
               interval->end_ns > interval->from_ns;
}

/* Appends the series to packed, as chunks. */
int intervals_pack(const struct series *series, struct shape shape, struct buffer *packed);

/* These two give the change in bytes, for the caller to charge. */
int64_t intervals_append(struct db *db, struct run_key key, struct shape shape,
                         const struct buffer *packed);
/* Merges what is left when a run ends. */
int64_t intervals_close(struct db *db, struct run_key key, struct shape shape);
