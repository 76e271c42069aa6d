/* The names that this machine knows, for listing them and for suggesting one. */
#pragma once

#include "daemon/events/resolver.h"

struct known_event {
        const char *name;
        /* Other spellings, separated by commas, or NULL. */
        const char *aliases;
        const char *kind;
        const char *description;
        /* What the tables file it under, or NULL. */
        const char *topic;
};

/* Anything but 0 ends the walk, and is its result. The event lasts only for the call. */
typedef int known_visitor(const struct known_event *event, void *context);

/* Walks those of one kind, or with NULL all, in the same order each time. */
int known_walk(struct resolver *resolver, const char *kind, bool with_tracepoints,
               known_visitor *visit, void *context);

/* Sets the hint to the known name nearest to word, or else to where names are listed. */
void known_suggest(struct resolver *resolver, const char *word, struct error *err);
