/* Asks the daemon for all that /metrics shows. */
#pragma once

#include "client/pmuctl/base/cli.h"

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
