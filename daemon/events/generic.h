/* The names that mean the same on every machine: hardware, software and cache events. */
#pragma once

#include "daemon/events/event.h"
#include "daemon/events/known.h"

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
