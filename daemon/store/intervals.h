/* Writes a run's intervals as chunks, and merges small chunks into large ones as they come. */
#pragma once

#include "daemon/model/series.h"
#include "daemon/store/chunk.h"
#include "daemon/store/query.h"

/* A chunk's summary is a chunk too: its intervals, merged by this step. */
#define SUMMARY_STEP_NS (60 * NS_PER_S)

/* Which step an interval belongs to. One that ends on a multiple still belongs to that before. */
static inline uint64_t step_index(uint64_t end_ns, uint64_t step_ns)
{
        return end_ns > 0 ? (end_ns - 1) / step_ns : 0;
}

/* Appends the series to packed, as chunks. */
int intervals_pack(const struct series *series, struct shape shape, struct buffer *packed);

/* These two give the change in bytes, for the caller to charge. */
int64_t intervals_append(struct db *db, struct run_key key, struct shape shape,
                         const struct buffer *packed);
/* Merges what is left when a run ends. */
int64_t intervals_close(struct db *db, struct run_key key, struct shape shape);
