/* The names that mean the same on every machine: hardware, software and cache events. */
#pragma once

#include "daemon/events/known.h"

struct generic {
        uint32_t type;
        uint64_t config;
        bool is_off_cpu;
};

bool generic_find(struct generic *ret, const char *name);
/* "ns" for the clocks, else NULL. */
const char *generic_unit(struct generic generic);
/* The sysfs alias of Arm's PMUs that counts the same, or NULL. */
const char *generic_arm_alias(struct generic generic);
int generic_walk(known_visitor *visit, void *context);
