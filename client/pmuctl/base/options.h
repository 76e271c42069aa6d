/* Options are data: one table parses them and prints their help. */
#pragma once

#include "proto/error.h"
#include "proto/limits.h"

/* The command line is pmuctl's request. An error of this kind gives exit status 2. */
#define ERROR_USAGE ERROR_INVALID_REQUEST

/* Stores a value in its member. The message of an error need not name the option. */
typedef int option_setter(void *member, const char *value, struct error *err);

struct option_spec {
        /* 0: none. */
        char letter;
        const char *name;
        /* What the help calls its value. NULL: it takes none. "[=N]": it may. */
        const char *value;
        /* NULL: it asks for what is done anyway. */
        option_setter *set;
        size_t offset;
        const char *help;
        /* The only values that it takes, which end with NULL. NULL: any. */
        const char *const *choices;
        /* What the setter of one without a value is given. */
        const char *implied;
};

#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Specs, which end with an empty one, and the struct that their offsets are into. */
struct option_set {
        const struct option_spec *specs;
        void *values;
};

struct text_list {
        const char *items[LIMIT_EVENTS];
        size_t n_items;
};

/* For a bool, which the second makes false again. */
option_setter option_flag;
option_setter option_clear;
/* For a const char *. */
option_setter option_text;
/* For a struct text_list. The option may be repeated. */
option_setter option_list;
/* The same, where each is KEY=VALUE. */
option_setter option_label;
/* For a uint64_t: any whole number, or one above 0. */
option_setter option_number;
option_setter option_positive;
/* For a uint64_t of nanoseconds, above 0. For the second, a bare number is milliseconds. */
option_setter option_duration;
option_setter option_interval;
/* For an int64_t of microseconds since 1970, as moment_parse_past() reads it. */
option_setter option_past;

/* For a setter of a const char * that must be one of choices, which end with NULL. */
int option_choose(void *member, const char *value, const char *const *choices, struct error *err);

/*
 * Reads the options in argv[1...] and gives the arguments that remain. With in_order the first
 * argument ends the options, as it must where it is a command to run.
 */
int options_parse(const struct option_set *sets, size_t n_sets, char **argv, bool in_order,
                  char ***ret_arguments, struct error *err);

void options_print(const struct option_spec *specs, FILE *out);
