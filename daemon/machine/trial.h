/*
 * Asks the kernel whether events can count as one group, without letting them count. The leader is
 * disabled but waits for an exec: that way it is never scheduled, and yet arm64 validates it.
 */
#pragma once

#include "daemon/machine/machine.h"

/* Set kernel and place, and zero the rest. */
struct trial {
        struct kernel *kernel;
        struct place place;
        int *fds;
        size_t n_fds;
        /* The last event opened only with exclude_guest, as when a guest has been lent the PMU. */
        bool excludes_guest;
};

/* Begins one with attr, on the first of the PMU's CPUs, or on this task where CPUs are forbidden.
 */
int trial_begin(struct trial *trial, const struct machine *machine, const struct pmu *pmu,
                const struct perf_event_attr *attr);
/* A precise event is tried as one that is sampled, since x86 has no other. */
int trial_add(struct trial *trial, const struct perf_event_attr *attr);
/* A generic event of that core PMU, in user mode only, which needs the fewest rights. */
struct perf_event_attr trial_hardware_attr(const struct pmu *pmu, uint64_t config);
/* The kernel's own check overlooks the NMI watchdog, so this adds a cycle count in its place. */
int trial_add_watchdog(struct trial *trial, const struct pmu *pmu);
/* Closes all, so that the next event leads a new group. */
void trial_clear(struct trial *trial);
DEFINE_CLEAR(struct trial, trial_clear)

/* Whether the event opens by itself: 0 or -errno. */
int trial_alone(struct kernel *kernel, struct place place, const struct perf_event_attr *attr);
/* The same where trial_begin() would try it. Gives the place that it tried last. */
int trial_on_pmu(const struct machine *machine, const struct pmu *pmu,
                 const struct perf_event_attr *attr, struct place *ret_place);

/* Gives a CPU or cgroup target's place a CPU of this PMU. -ENXIO if the target has none online. */
int trial_place(struct place *place, const struct machine *machine, const struct pmu *pmu,
                const struct cpuset *target_cpus);
