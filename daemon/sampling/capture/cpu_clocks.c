#include "daemon/sampling/capture/cpu_clocks.h"

#include <sched.h>

static void describe_clock(struct cpu_clocks *clocks, const struct group_attrs *of_task)
{
        struct perf_event_attr *attr = &clocks->clock.attr;

        clocks->clock = of_task->members[0];
        clocks->attrs = (struct group_attrs){ .pmu = of_task->pmu,
                                              .sampling = of_task->sampling,
                                              .cpu = -1,
                                              .members = &clocks->clock,
                                              .n_members = 1 };
        clocks->awaits_exec = attr->enable_on_exec;
        clocks->end_ns = UINT64_MAX;

        attr->config = PERF_COUNT_SW_CPU_CLOCK;
        attr->disabled = attr->enable_on_exec = attr->inherit = attr->inherit_thread = 0;
        attr->exclude_idle = 1;
}

int cpu_clocks_open(struct cpu_clocks *clocks, struct rings *rings, const struct plan *plan,
                    pid_t pid, struct error *err)
{
        cpu_set_t allowed[LIMIT_CPUS / CPU_SETSIZE];

        /* CPUs that are kept free of the target are kept free of its interrupts too. */
        if (sched_getaffinity(pid, sizeof(allowed), allowed) < 0)
                return 0;

        for (const struct group_attrs *attrs = plan->attrs; attrs < plan->attrs + plan->n_attrs;
             attrs++) {
                if (!attrs->sampling || !attrs->sampling->short_lived ||
                    !CPU_ISSET_S(attrs->cpu, sizeof(allowed), allowed))
                        continue;

                describe_clock(clocks, attrs);
                int r = rings_open_sampled(rings, &clocks->clock.attr, &clocks->attrs,
                                           (struct place){ attrs->cpu, -1, -1 }, err);
                if (r == -EACCES || r == -EPERM)
                        error_hint(err, "Sampling short-lived tasks takes a pmud that may measure "
                                        "whole CPUs.");
                if (r < 0)
                        return r;
                cpuset_add(&clocks->cpus, attrs->cpu);
        }
        return 0;
}

bool cpu_clocks_admit(struct cpu_clocks *clocks, const struct spaces *spaces,
                      const struct ring_record *record, const struct stream *stream)
{
        if (!clocks->attrs.sampling)
                return true;
        if (!stream) {
                clocks->awaits_exec &= record->kind != RING_EXEC;
                if (record->kind == RING_LOST)
                        clocks->cpus = (struct cpuset){ 0 };
                return true;
        }

        bool is_in_use = cpuset_has(&clocks->cpus, stream->cpu);
        if (stream->attrs != &clocks->attrs)
                return !is_in_use || record->kind != RING_SAMPLE ||
                       stream->attrs->sampling != clocks->attrs.sampling;

        /* Its losses and throttling would tell of others' work. They show as unsampled. */
        return is_in_use && record->kind == RING_SAMPLE && !clocks->awaits_exec &&
               record->time_ns >= clocks->start_ns && record->time_ns <= clocks->end_ns &&
               spaces_thread_lives(spaces, record->pid, record->tid);
}
