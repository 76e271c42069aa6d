/* Facts about the machine that formulas ask for. Each call reads them afresh, and may block. */
#pragma once

#include "daemon/machine/machine.h"

bool topology_has_smt(const struct machine *machine);
/* How many of a "core", "die" or "package" have a CPU online. */
unsigned topology_count(const struct machine *machine, const char *level);
/* Whether these CPUs make up whole cores. */
bool topology_are_whole_cores(const struct machine *machine, const struct cpuset *cpus);
/* As a result keeps it: see model/aggregation.h. The caller frees it. NULL without memory. */
char *topology_describe(const struct machine *machine, const struct cpuset *cpus);
bool topology_has_persistent_memory(const struct machine *machine);
/* The time stamp counter's rate, to the nearest MHz. 0 where there is none. */
uint64_t topology_tsc_hz(void);
