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

/* library.c: the definitions in force: built-in, and those of a directory. Any thread may call. */

/* The built-in ones and then the directory's *.json, by name. It may be NULL, or not exist. */
int definitions_load(struct definitions **ret, const char *directory, struct error *err);

struct metric_library;

/* Takes the definitions, even if it fails. */
int metric_library_new(struct metric_library **ret, struct definitions *definitions);
void metric_library_free(struct metric_library *library);
DEFINE_CLEANUP(struct metric_library, metric_library_free)

/* Takes the definitions. Whoever is using the old ones keeps them. */
void metric_library_replace(struct metric_library *library, struct definitions *definitions);
/* The caller drops the reference. */
struct definitions *metric_library_get(struct metric_library *library);
