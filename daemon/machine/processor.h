/* What the processor says of itself. */
#pragma once

#include "daemon/machine/machine.h"
#include "daemon/machine/sysfs.h"

#define MIDR_FILE SYSFS_CPUS "/cpu%d/regs/identification/midr_el1"

struct processor {
        char model[128];
        /* As the tables' mapfiles match it, or empty. */
        char id[128];
        enum pmu_design design;
        /* From Intel's CPUID leaf 10. 0 elsewhere, and where a hypervisor hides it. */
        unsigned n_programmable;
        unsigned n_fixed;
        unsigned programmable_bits;
        unsigned fixed_bits;
};

void processor_identify(struct processor *ret, struct kernel *kernel);
/* What follows from the id alone. */
void processor_from_id(struct processor *ret, const char *id);

/* core_pmu.c: finds out what a core PMU has, without disturbing a counter that is running. */

/* Fills in its counters, their widths and extended_type. */
void core_pmu_probe(struct pmu *pmu, const struct machine *machine,
                    const struct processor *processor);
