/* The names that this machine knows, for listing them and for suggesting one. */
#pragma once

#include "daemon/machine/machine.h"

struct known_event {
        const char *name;
        /* Other spellings, separated by commas, or NULL. */
        const char *aliases;
        const char *kind;
        const char *description;
};

/* Anything but 0 ends the walk, and is its result. The event lasts only for the call. */
typedef int known_visitor(const struct known_event *event, void *context);

/* Walks them in the same order each time. */
int known_walk(const struct machine *machine, bool with_tracepoints, known_visitor *visit,
               void *context);

/* Sets the hint to the known name nearest to word, or else to where names are listed. */
void known_suggest(const struct machine *machine, const char *word, struct error *err);
