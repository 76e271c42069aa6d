/*
 * How busy each CPU is, by /proc/stat. Without a PMU no event tells: the clocks of a CPU count
 * while it idles.
 */
#pragma once

#include "proto/cpuset.h"

struct busy_ticks {
        uint64_t busy;
        uint64_t all;
};

/* Starts zeroed. */
struct busy_meter {
        struct busy_ticks totals[LIMIT_CPUS];
        /* Between the last two readings. 0 for a CPU that was not in both. */
        struct busy_ticks changes[LIMIT_CPUS];
};

void busy_meter_read(struct busy_meter *meter);

/* In percent, or NAN. */
double busy_of_cpu(const struct busy_meter *meter, int cpu);
double busy_of_cpus(const struct busy_meter *meter, const struct cpuset *cpus);
