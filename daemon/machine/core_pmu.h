/* Finds out what a core PMU has, without disturbing a counter that is running. */
#pragma once

#include "daemon/machine/processor.h"

/* Fills in its counters, their widths and extended_type. */
void core_pmu_probe(struct pmu *pmu, const struct machine *machine,
                    const struct processor *processor);
