/* Events as perf's formulas spell them: "cpu@UOPS_ISSUED.ANY\,cmask\=1@k". */
#pragma once

#include "daemon/metrics/resolved.h"

/* Drops the backslashes, and makes slashes of the '@'. */
void spelling_unescape(char name[static LIMIT_NAME_BYTES + 1], const char *text, size_t size);

/* As resolved_add_event(), in a metric about this type of core. core may be NULL. */
int spelling_add_event(struct resolved_formula *resolved, struct resolver *resolver,
                       const char *name, const char *modifiers, const struct pmu *core,
                       struct error *err);

/* Whether it is "EVENT:R", the cycles that an event delays retirement by. 0 where unknown. */
bool spelling_retire_latency(double *ret, struct resolver *resolver, const char *name);
