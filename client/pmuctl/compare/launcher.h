/* Runs the commands that are compared, and the one that prepares for them, out of sight. */
#pragma once

#include <wordexp.h>

#include "client/pmuctl/measure/measurement.h"

struct launch_options {
        bool shell;
        const char *prepare;
        bool ignore_failure;
        bool show_output;
};

/* A command as it was given, and as it is run. Starts zeroed. */
struct command_line {
        char *text;
        char **argv;
        wordexp_t words;
        char *shell_argv[4];
};

/* The text must outlive it. */
int command_line_parse(struct command_line *line, char *text, bool shell, struct error *err);
void command_line_clear(struct command_line *line);

struct launcher {
        struct cli *cli;
        const struct launch_options *options;
        /* Descriptors 0 to 2 of every command. */
        int streams[3];
        FILE *null;
        /* What the last command wrote to stderr. */
        FILE *log;
};

/* Set the first two members, and zero the rest. */
int launcher_open(struct launcher *launcher, struct error *err);
void launcher_close(struct launcher *launcher);

/* Prepares, and makes one run. It fails if the command does. -EINTR after Ctrl-C. */
int launcher_run(struct launcher *launcher, const struct command_line *line,
                 struct measurement *measurement, struct rpc_result **ret, struct error *err);
