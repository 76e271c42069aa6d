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
        /* That of hotspots.h, or 0. */
        uint64_t sampler;
        /* The process or thread that it watched has exited. */
        bool has_lost_target;
        /* The last answer of pmu.status, without its own sessions. NULL while there is none. */
        struct rpc_status *status;

        /* The requests that are under way, or 0. */
        uint64_t start_id;
        uint64_t status_id;
        uint64_t retry_ns;
        uint64_t status_due_ns;
        uint64_t outsiders_due_ns;
        uint64_t blank_due_ns;
};

/* If the feed is down later, it tries again by itself. */
int feed_open(struct feed *feed, struct error *err);
void feed_close(struct feed *feed);

/* Call it when feed_fd() (which may be -1) is readable, and by the time that it last gave. */
uint64_t feed_advance(struct feed *feed);
int feed_fd(const struct feed *feed);

/* Replaces its second session, which it deletes with the first. Gives the id of the start. */
int feed_start_sampler(struct feed *feed, struct rpc_config *config, uint64_t *ret_id,
                       struct error *err);
void feed_end_sampler(struct feed *feed);
/* Sets the id to 0 once the reply has come. An id of 0 waits for nothing. */
int feed_take_reply(struct feed *feed, struct rpc_call rpc, uint64_t *id, struct error *err);

uint64_t feed_interval_ns(const struct feed *feed);
