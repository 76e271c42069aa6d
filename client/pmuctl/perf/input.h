/* The perf.data that script and report read. They read the session that pmud has put into it. */
#pragma once

#include "client/pmuctl/base/options.h"
#include "client/pmuctl/export/source.h"

struct input_options {
        const char *path;
        bool header;
        bool header_only;
        struct source_options source;
        /* For those that ask for what is done anyway. */
        bool unused;
};

extern const struct option_spec input_specs[];

/* Also prints the header, if it is asked for. The source starts zeroed. */
int input_open(struct source *source, struct cli *cli, const struct input_options *options,
               struct error *err);
