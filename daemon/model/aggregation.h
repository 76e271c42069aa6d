/* A run's CPUs, put together by the core, die, socket or NUMA node that they are in. */
#pragma once

#include "daemon/model/result.h"
#include "proto/buffer.h"

enum aggregation {
        PER_CPU,
        PER_CORE,
        PER_DIE,
        PER_SOCKET,
        PER_NODE,
        /* None was asked for. */
        PER_DEFAULT,
};

extern const char *const aggregation_names[PER_NODE + 1];

/* The kernel's ids. A topology is the text "SOCKET.DIE.CORE.NODE," for each CPU, or "," if unknown.
 */
struct cpu_ids {
        uint64_t socket;
        uint64_t die;
        uint64_t core;
        uint64_t node;
};

/* ids is NULL for a CPU that is offline. */
void topology_add_cpu(struct buffer *topology, const struct cpu_ids *ids);

struct cpu_group {
        /* As perf has it: "S0-D0-C3", "S0-D0", "S0" or "N0". */
        char name[72];
        int first_cpu;
};

/* Starts zeroed. */
struct cpu_groups {
        /* In the order of their first CPUs. */
        struct cpu_group *groups;
        size_t n_groups;
        /* For each of the result's rows, its group. */
        size_t *of_row;
};

/* The result must have a topology. */
int cpu_groups_init(struct cpu_groups *groups, const struct result *result, enum aggregation per);
void cpu_groups_clear(struct cpu_groups *groups);
DEFINE_CLEAR(struct cpu_groups, cpu_groups_clear)

/* Gives a grid with a row for each group, which the caller frees. NULL without memory. */
struct count *cpu_groups_sum(const struct cpu_groups *groups, const struct result *layout,
                             const struct count *grid);
