/*
 * Samples short-lived tasks. A task's own clock starts afresh with the task, so one that lives for
 * less than a period is never sampled. A CPU's clock runs on, but samples whoever is there.
 *
 * So both run, and a CPU's samples are kept only for threads that the target's side band has shown
 * to be born and not yet to exit. The kernel also reports the exec of a privileged program as an
 * exit. If side-band records are lost, that knowledge is gone, and the tasks' own samples take
 * over.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/plan/group_attrs.h"
#include "daemon/sampling/ring/rings.h"
#include "daemon/sampling/symbols/spaces.h"

/* Starts zeroed, which admits every record. */
struct cpu_clocks {
        /* One event of a plan may ask for them. */
        struct member_attr clock;
        struct group_attrs attrs;
        /* Those whose clock is in use. */
        struct cpuset cpus;
        bool awaits_exec;
        /* The target is measured in this span. Another thread may set its end. */
        uint64_t start_ns;
        _Atomic uint64_t end_ns;
};

/* On the CPUs that pid may use, if the plan asks for it. The rings own the events. Blocks. */
int cpu_clocks_open(struct cpu_clocks *clocks, struct rings *rings, const struct plan *plan,
                    pid_t pid, struct error *err);

/* Is given every record in turn, and says whether to take it. */
bool cpu_clocks_admit(struct cpu_clocks *clocks, const struct spaces *spaces,
                      const struct ring_record *record, const struct stream *stream);
