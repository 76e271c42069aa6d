/* Metrics and bundles as their JSON files define them. */
#pragma once

#include <stdatomic.h>

#include "proto/error.h"

enum {
        MAX_DEFINITIONS = 1024,
};

struct definition {
        char *name;
        char *description;
        char *unit;
        /* The file that it came from. */
        char *origin;
        bool is_bundle;
        /* A metric's formulas, best first, or a bundle's metrics. */
        char **parts;
        size_t n_parts;
        /* When its value calls for attention, or NULL. */
        char *threshold;
        /* It is reported unasked when its events are at hand. */
        bool is_auto;
        /* It means nothing for a target of CPUs. */
        bool tasks_only;
};

/* It does not change once checked, so any thread may use it. */
struct definitions {
        atomic_uint n_references;
        struct definition *items;
        size_t n_items;
};

/* NULL without memory. */
struct definitions *definitions_new(void);
void definitions_unref(struct definitions *definitions);
DEFINE_CLEANUP(struct definitions, definitions_unref)

/* Adds one file's, each in the place of any earlier one of its name. Errors begin with origin. */
int definitions_read(struct definitions *definitions, const char *origin, const char *text,
                     size_t size, struct error *err);
/* After the last file: each bundle must consist of metrics. */
int definitions_check(const struct definitions *definitions, struct error *err);

/* In any letter case. For an unknown name it gives NULL, and sets the hint if err is not NULL. */
const struct definition *definitions_find(const struct definitions *definitions, const char *name,
                                          struct error *err);
