/*
 * top's side of the daemon: an attached background session, which is made anew whenever it or the
 * daemon has gone, and deleted afterwards.
 */
#pragma once

#include "client/pmuctl/base/cli.h"

enum feed_state {
        /* It has no session, and `problem` says why. */
        FEED_DOWN,
        /* Others have the counters that it needs. */
        FEED_PAUSED,
        FEED_RUNNING,
        /* It should be running, but its intervals are overdue. */
        FEED_SILENT,
};

/* Set the first paragraph, and zero the rest. */
struct feed {
        struct cli *cli;
        /* Still the caller's. */
        struct rpc_config *config;
        /* Called for each interval, with NULL for those in which the session did not run. */
        void (*on_interval)(const struct feed *feed, struct rpc_interval *interval, void *context);
        void *context;

        enum feed_state state;
        struct error problem;
        uint64_t session;
        /* The last answer of pmu.status, without its own session. NULL while there is none. */
        struct rpc_status *status;

        /* The requests that are under way, or 0. */
        uint64_t start_id;
        uint64_t status_id;
        uint64_t retry_ns;
        uint64_t status_due_ns;
        uint64_t outsiders_due_ns;
        uint64_t blank_due_ns;
};

/* Only this first attempt can fail. */
int feed_open(struct feed *feed, struct error *err);
void feed_close(struct feed *feed);

/* Call it when feed_fd() (which may be -1) is readable, and by the time that it last gave. */
uint64_t feed_advance(struct feed *feed);
int feed_fd(const struct feed *feed);

uint64_t feed_interval_ns(const struct feed *feed);
