/* Retention, as the committer drives it. What to remove is for the tables to say. */
#pragma once

#include "daemon/store/engine/backlog.h"

/* The wall clock, but for a step forward, which is believed only once it has stood for a day. */
struct steady_clock {
        /* How far the wall clock is believed to be ahead of the time since boot. */
        int64_t offset_us;
        /* When a step was first seen, in time since boot, or 0. */
        int64_t doubted_at_us;
};

struct pruner {
        /*
         * Does one step, inside the caller's transaction. log_bytes is the log's share of the size
         * limit. Gives the nanoseconds until the next is due: 0 for at once, UINT64_MAX for never.
         */
        uint64_t (*step)(struct pruner *pruner, struct db *db, struct backlog *backlog,
                         uint64_t log_bytes);
        struct retention limits;
        struct steady_clock clock;
        /* The file has passed its limit, and is not yet well below it again. */
        bool shrinking;
        /* Something has been removed. The caller clears it, once it has cut the log too. */
        bool has_freed;
};
