/*
 * The processes and functions that have lately used the CPUs. They come from a second session,
 * which samples a clock. So it takes no counter, and top's counts do not depend on it.
 */
#pragma once

#include "client/pmuctl/top/feed.h"

enum hotspot_list {
        HOT_PROCESSES,
        HOT_FUNCTIONS,
        N_HOTSPOT_LISTS
};

/* Starts zeroed. */
struct hotspots {
        /* Each is NULL until there is one, and covers that much time. */
        struct {
                struct rpc_session_profile *profile;
                uint64_t span_ns;
                uint64_t request_id;
                uint64_t asked_span_ns;
        } lists[N_HOTSPOT_LISTS];
        /* Why there are none, if it has a kind. */
        struct error problem;

        /* The feed's session, with whose connection its own lives and dies. */
        uint64_t feed_session;
        uint64_t start_id;
        /* 0 until it runs. */
        uint64_t started_ns;
        uint64_t due_ns;
};

/* After feed_advance(). Gives the time by which to call it again. */
uint64_t hotspots_advance(struct hotspots *hotspots, struct feed *feed);
void hotspots_clear(struct hotspots *hotspots);
