/* Finds things out by opening events that never count, and so take no counter from anyone. */
#pragma once

#include "daemon/events/event.h"
#include "daemon/machine/processor.h"

/*
 * Tries attr on one of the PMU's CPUs, or on this task where CPUs are forbidden. Gives 0 or -errno,
 * and either way the place that it tried last.
 */
int probe_event(const struct machine *machine, const struct pmu *pmu,
                const struct perf_event_attr *attr, struct place *ret_place);
/* Tries an event on each type of core, or on one box, and words a failure. */
int probe_pmu_event(const struct machine *machine, const struct pmu_event *event,
                    struct error *err);

/* Whether events that are all on the same PMUs can count at once, beside the NMI watchdog. */
bool probe_group_fits(const struct machine *machine, const struct pmu_event *const *events,
                      size_t n_events);

/* Fills in a core PMU's counters, their widths and extended_type. */
void probe_core_pmu(struct pmu *pmu, const struct machine *machine,
                    const struct processor *processor);
