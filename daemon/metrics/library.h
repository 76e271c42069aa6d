/* The definitions in force: the built-in ones, and those of a directory. Any thread may call. */
#pragma once

#include "daemon/metrics/definitions.h"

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
