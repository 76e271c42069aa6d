/* The machine's CPUs and PMUs. It does not change once loaded, so any thread may use it. */
#pragma once

#include "daemon/pmu/kernel.h"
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

struct pmu {
        char *name;
        uint32_t type;
        enum pmu_kind kind;
        /* Any number of its events can count at once, as with RAPL and all software. */
        bool unlimited;
        /* 0 where unknown. */
        unsigned n_programmable;
        unsigned n_fixed;
        unsigned programmable_bits;
        unsigned fixed_bits;
};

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
};

/* Disturbs no counter that is running. */
int machine_new(struct machine **ret, struct kernel *kernel, struct error *err);
void machine_free(struct machine *machine);

/* These three change while the daemon runs, so each call reads them afresh. */
int machine_online_cpus(const struct machine *machine, struct cpuset *ret);
/* Where to open this PMU's events. May be empty. */
int machine_pmu_cpus(const struct machine *machine, const struct pmu *pmu, struct cpuset *ret);
/* Whether the NMI watchdog holds a cycle counter on each core. */
bool machine_has_watchdog(const struct machine *machine);
