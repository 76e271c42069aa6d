/* Gives one event, its modifiers taken off, its encodings, unit and scale. */
#pragma once

#include "daemon/events/event.h"
#include "daemon/events/terms.h"

/* "cycles", "r1c2", "energy-pkg", "sched:sched_switch", "mem:0x1000:w" or a vendor's name. */
int resolve_name(struct pmu_event *event, struct resolver *resolver, const char *name,
                 struct error *err);
/* "PMU/terms/", or "EVENT/terms/". */
int resolve_terms(struct pmu_event *event, struct resolver *resolver, const char *prefix,
                  const struct terms *terms, struct error *err);
