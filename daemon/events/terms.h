/* What stands between the slashes of "pmu/event=0x3c,edge/", and how sysfs says to encode it. */
#pragma once

#include "daemon/events/resolver.h"

enum {
        MAX_TERMS = 32,
};

struct term {
        const char *key;
        /* NULL for a flag or an alias. */
        const char *value;
};

struct terms {
        struct term items[MAX_TERMS];
        size_t n_items;
        /* The values of name=, period= and freq=, which are not among the items. */
        const char *name;
        uint64_t period;
        uint64_t frequency_hz;
};

/* Cuts text up in place, and points into it. */
int terms_split(struct terms *ret, char *text, struct error *err);

struct term_encoding {
        /* Only the type and the configs are set. */
        struct perf_event_attr attr;
        double scale;
        /* Empty for none. */
        char unit[32];
};

/* A term without a value may name an alias of sysfs, or else an event of the tables. */
int terms_encode(struct term_encoding *ret, struct resolver *resolver, const struct pmu *pmu,
                 const struct terms *terms, struct error *err);

/* Whether some alias is just "event=NUMBER", or there is none to tell by. 1, 0 or -errno. */
int terms_has_event(struct resolver *resolver, const struct pmu *pmu, uint64_t number,
                    struct error *err);

/* Reads a raw event such as "r1c2". -EINVAL if the word is none, -ERANGE past 64 bits. */
int terms_parse_raw(uint64_t *ret, const char *word);
/* Cuts the spaces off both ends, in place. */
char *terms_trim(char *text);
