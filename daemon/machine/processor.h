/* What the processor says of itself. */
#pragma once

#include "daemon/machine/machine.h"

struct processor {
        char model[128];
        enum pmu_design design;
        /* From Intel's CPUID leaf 10. 0 elsewhere, and where a hypervisor hides it. */
        unsigned n_programmable;
        unsigned n_fixed;
        unsigned programmable_bits;
        unsigned fixed_bits;
};

void processor_identify(struct processor *ret, struct kernel *kernel);
