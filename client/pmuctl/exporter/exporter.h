/* The parts of `pmuctl exporter`. */
#pragma once

#include "client/pmuctl/base/cli.h"

/* collector.c: asks the daemon for all that /metrics shows. */

enum {
        DEFAULT_MAX_CGROUP_SERIES = 5000
};

/* Set the first two, and zero the rest. */
struct collector {
        struct cli *cli;
        /* For each session. */
        uint64_t max_cgroup_series;
        /* By session name: what it has counted in earlier runs, so that no counter falls. */
        struct json_object *by_session;
};

void collector_clear(struct collector *collector);

/* Gives a page, which the caller frees, even with an error: it then says what could not be had. */
int collector_collect(struct collector *collector, char **ret, struct error *err);

/* profiles.c: the latest samples of an always-on profile, for those who scrape pprof's format. */

enum {
        DEFAULT_PROFILE_SECONDS = 30,
        MAX_PROFILE_SECONDS = 300,
};

/* Each is as it was asked for, or NULL. */
struct profile_request {
        const char *seconds;
        const char *session;
        const char *event;
};

/* It does not wait: the samples are those that have been stored last. */
int profile_scrape(struct cli *cli, const struct profile_request *request, FILE *out,
                   struct error *err);

/* server.c: the HTTP side. Every connection gets one request, and a fixed time for it. */

#define DEFAULT_LISTEN_ADDRESS "127.0.0.1:9731"

/* address is HOST:PORT, [HOST]:PORT, or for loopback :PORT or PORT. It serves until a signal. */
int server_run(struct collector *collector, const char *address, bool serves_profiles,
               struct error *err);
