/* The names that this machine knows, for listing them and for suggesting one. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/events/event.h"
#include "daemon/events/terms.h"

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

/* generic.c: the names that mean the same on every machine: hardware, software and cache events. */

struct generic {
        uint32_t type;
        uint64_t config;
        bool is_off_cpu;
};

bool generic_find(struct generic *ret, const char *name);
enum tool generic_find_tool(const char *name);
/* "ns" for the clocks, else NULL. */
const char *generic_unit(struct generic generic);
/* The sysfs alias of Arm's PMUs that counts the same, or NULL. */
const char *generic_arm_alias(struct generic generic);
/* The descriptions are for cores of that design. */
int generic_walk(enum pmu_design design, known_visitor *visit, void *context);

/* breakpoint.c: hardware breakpoints as events: mem:ADDRESS[/LENGTH][:ACCESS]. */

bool breakpoint_is_named(const char *text);
int breakpoint_parse(struct perf_event_attr *ret, const char *name, struct error *err);

/* resolve.c: gives one event, its modifiers taken off, its encodings, unit and scale. */

/* "cycles", "r1c2", "energy-pkg", "sched:sched_switch", "mem:0x1000:w" or a vendor's name. */
int resolve_name(struct pmu_event *event, struct resolver *resolver, const char *name,
                 struct error *err);
/* "PMU/terms/", or "EVENT/terms/". */
int resolve_terms(struct pmu_event *event, struct resolver *resolver, const char *prefix,
                  const struct terms *terms, struct error *err);
