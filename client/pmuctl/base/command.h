/* What a command is, and the one way in which every command is run. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/base/options.h"

enum {
        EXIT_USAGE = 2,
        /* These three are for a wrapped command, as with env(1). */
        EXIT_PMUCTL_FAILED = 125,
        EXIT_CANNOT_RUN = 126,
        EXIT_NOT_FOUND = 127,
        /* Plus the signal's number. */
        EXIT_SIGNALED = 128,
};

/* Specs whose struct stands at this offset in the command's options. */
struct option_group {
        const struct option_spec *specs;
        size_t offset;
};

struct command {
        const char *name;
        /* What follows the name and the options in its usage line. */
        const char *arguments;
        size_t min_arguments;
        size_t max_arguments;
        /* Its arguments, however many, are a command to run. */
        bool wraps;
        /* Lines of at most 80 columns, each with its newline. */
        const char *description;
        const char *examples;

        /* run() is given a struct of this size, zeroed and then filled from the groups. */
        size_t options_size;
        struct option_group groups[6];
        /* arguments end with NULL. */
        int (*run)(struct cli *cli, const void *options, char **arguments, struct error *err);
};

/* Those of struct cli, which may stand before the command's name or after it. */
extern const struct option_spec common_options[];

/* Takes pmuctl's whole command line, and gives its exit status. */
int command_main(const struct command *command, char **argv);

/* Prints an error with its hint. */
void command_print_error(const struct error *err);
/* The exit status after help or the version has been written to stdout. */
int command_flush_help(void);
int command_print_version(void);
