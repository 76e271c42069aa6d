/* The latest samples of an always-on profile, for those who scrape pprof's format. */
#pragma once

#include "client/pmuctl/base/cli.h"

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
