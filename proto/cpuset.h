/* A set of CPU ids, written as the kernel writes it: "0-3,8". */
#pragma once

#include "proto/limits.h"
#include "proto/util.h"

struct cpuset {
        uint64_t words[LIMIT_CPUS / 64];
};

/* Takes stray spaces and a final newline; empty text is the empty set. -EINVAL or -ERANGE. */
int cpuset_parse(struct cpuset *ret, const char *text);
/* The caller frees the text. NULL without memory. */
char *cpuset_format(const struct cpuset *set);

static inline void cpuset_add(struct cpuset *set, int cpu)
{
        set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
        return cpu >= 0 && cpu < LIMIT_CPUS && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* The lowest member that is not below cpu, or -1. */
int cpuset_next(const struct cpuset *set, int cpu);
size_t cpuset_count(const struct cpuset *set);
bool cpuset_overlaps(const struct cpuset *a, const struct cpuset *b);
void cpuset_unite(struct cpuset *set, const struct cpuset *other);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_subtract(struct cpuset *set, const struct cpuset *other);

#define CPUSET_FOREACH(cpu, set)                                                                   \
        for (int cpu = cpuset_next(set, 0); (cpu) >= 0; (cpu) = cpuset_next(set, (cpu) + 1))
