/* What stands between the slashes of "pmu/event=0x3c,edge/", and how sysfs says to encode it. */
#pragma once

#include "daemon/machine/machine.h"
#include "daemon/machine/sysfs.h"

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
        /* The value of name=, which is not among the items, or NULL. */
        const char *name;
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

int terms_encode(struct term_encoding *ret, const struct machine *machine, const struct pmu *pmu,
                 const struct terms *terms, struct error *err);

int terms_list_aliases(struct listing *ret, const struct machine *machine, const struct pmu *pmu);
/* 1, 0 or -errno. */
int terms_has_alias(const struct machine *machine, const struct pmu *pmu, const char *word);

/* Whether some alias is just "event=NUMBER". 1, 0 or -errno. */
int terms_has_event(const struct machine *machine, const struct pmu *pmu, uint64_t number);

/* Reads a raw event such as "r1c2". -EINVAL if the word is none, -ERANGE past 64 bits. */
int terms_parse_raw(uint64_t *ret, const char *word);
/* Cuts the spaces off both ends, in place. */
char *terms_trim(char *text);
