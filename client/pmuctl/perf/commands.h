/* The commands of pmud-perf. main.c lists them. */
#pragma once

#include "client/pmuctl/base/command.h"
#include "client/pmuctl/base/options.h"
#include "client/pmuctl/export/source.h"

extern const struct command perf_list_command;
extern const struct command perf_record_command;
extern const struct command perf_report_command;
extern const struct command perf_script_command;
extern const struct command perf_stat_command;

/* input.c: the perf.data of script and report. They read the session that pmud put into it. */

struct input_options {
        const char *path;
        bool header;
        bool header_only;
        struct source_options source;
};

extern const struct option_spec input_specs[];

/* Also prints the header, if it is asked for. The source starts zeroed. */
int input_open(struct source *source, struct cli *cli, const struct input_options *options,
               struct error *err);
