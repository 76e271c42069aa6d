/* The machine's CPUs and PMUs. It does not change once loaded, so any thread may use it. */
#pragma once

#include "daemon/machine/kernel.h"
#include "daemon/machine/vendor/tables.h"
#include "proto/cpuset.h"
#include "proto/error.h"

enum pmu_kind {
        /* Software events, tracepoints, probes, breakpoints, MSRs: they share no counters. */
        PMU_SOFTWARE,
        /* A hybrid machine has one for each type of core. */
        PMU_CORE,
        /* Counts once for each CPU of its cpumask, and never for a task or a cgroup. */
        PMU_UNCORE,
};

/* Whose layout a core PMU's raw events have. */
enum pmu_design {
        DESIGN_OTHER,
        DESIGN_INTEL,
        DESIGN_AMD,
        DESIGN_ARM,
};

/* Counters that each take one event only. They have the same bit on every PMU that has them. */
enum {
        FIXED_CYCLES = 1 << 0,
        FIXED_INSTRUCTIONS = 1 << 1,
        FIXED_REF_CYCLES = 1 << 2,
        FIXED_SLOTS = 1 << 3,
        /* The first of eight. Intel derives these events from slots, in a group that it leads. */
        FIXED_TOPDOWN = 1 << 8,
};

struct pmu {
        char *name;
        /* What the boxes of one uncore unit share: "uncore_imc" for uncore_imc_3. Else the name. */
        char *stem;
        uint32_t type;
        enum pmu_kind kind;
        /* Any number of its events can count at once, as with RAPL and all software. */
        bool unlimited;
        /* 0 where unknown. */
        unsigned n_programmable;
        unsigned n_fixed;
        unsigned programmable_bits;
        unsigned fixed_bits;
        /* Which FIXED_ counters it has. */
        uint32_t fixed_counters;
        enum pmu_design design;
        /* On a hybrid machine: a generic event can name this PMU in the high bits of its config. */
        bool extended_type;
        /* An Arm core's MIDR, or NULL. */
        char *cpuid;
};

/* The config that sends a hardware or cache event to this core PMU. */
static inline uint64_t pmu_generic_config(const struct pmu *pmu, uint64_t config)
{
        return pmu->extended_type ? config | (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : config;
}

struct machine {
        struct kernel *kernel;
        struct cpuset present;
        struct pmu *pmus;
        size_t n_pmus;
        size_t n_core_pmus;
        char *host;
        char *release;
        char *architecture;
        char *cpu_model;
        /* As the tables' mapfiles match it. Empty if it is unknown. */
        char *cpuid;
        enum pmu_design design;
        /* NULL in a build without libpfm4. */
        struct libpfm *libpfm;
        struct table_cache *tables;
        /* See machine_current(). */
        struct machine_versions *versions;
        struct machine *previous;
        uint64_t pmus_hash;
        /* Set in a copy that resolves a user's names: only operators may see tracepoints. */
        bool hides_tracepoints;
};

/* Disturbs no counter that is running. */
int machine_new(struct machine **ret, struct kernel *kernel, struct error *err);
/* With a cpuid that is not NULL, it has that processor and not the one that runs this. */
int machine_new_as(struct machine **ret, struct kernel *kernel, const char *cpuid,
                   struct error *err);
void machine_free(struct machine *machine);
DEFINE_CLEANUP(struct machine, machine_free)

/*
 * The machine with the PMUs that it has now, since modules bring and remove them. It lasts as long
 * as the first, and so do the versions before it. Not for the event loop.
 */
const struct machine *machine_current(const struct machine *machine);

/* Those of its processors, loaded if need be. The caller drops the reference. NULL without memory.
 */
struct tables *machine_tables(const struct machine *machine);

/* The PMU with this type number, or NULL. PERF_TYPE_SOFTWARE is always there. */
const struct pmu *machine_find_pmu(const struct machine *machine, uint32_t type);
/* The first core PMU, or NULL. The core PMUs come first in pmus. */
static inline const struct pmu *machine_core_pmu(const struct machine *machine)
{
        return machine->n_core_pmus > 0 ? &machine->pmus[0] : NULL;
}

/* These three change while the daemon runs, so each call reads them afresh. */
int machine_online_cpus(const struct machine *machine, struct cpuset *ret);
/* Where to open this PMU's events. May be empty. */
int machine_pmu_cpus(const struct machine *machine, const struct pmu *pmu, struct cpuset *ret);
/* Whether the NMI watchdog holds a cycle counter on each core. */
bool machine_has_watchdog(const struct machine *machine);

/* topology.c: facts that formulas ask for. Each call reads them afresh, and may block. */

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
