#include "daemon/plan/waiting.h"

#include "daemon/events/encoding.h"
#include "daemon/sampling/ring/record.h"

enum {
        /* For each thread of a process, or else for each CPU. */
        SOME_STACKS_HZ = 500
};

size_t plan_find_off_cpu(const struct plan *plan)
{
        for (size_t i = 0; i < plan->list.n_events; i++)
                if (plan->events[i].request.off_cpu)
                        return i;
        return NO_EVENT;
}

size_t plan_find_running(const struct plan *plan)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];
                if (event->n_encodings == 0 || !event_request_is_sampled(&plan->events[i].request))
                        continue;

                const struct perf_event_attr *attr = &event->encodings[0].attr;
                if (plan->events[i].is_default || attr_is_clock(attr) ||
                    (attr->type == PERF_TYPE_HARDWARE &&
                     (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES))
                        return i;
        }
        return NO_EVENT;
}

static const char *find_obstacle(const struct plan *plan, const struct machine *machine,
                                 const struct config *config, size_t index)
{
        const struct event_request *request = &plan->events[index].request;
        struct cpuset unwatched = { 0 };

        if (!plan_is_for_task(plan) && machine_online_cpus(machine, &unwatched) >= 0)
                cpuset_subtract(&unwatched, &plan->cpus);
        if (cpuset_count(&unwatched) > 0)
                return "a thread may wake on any CPU, so the target must have them all";
        if (plan->target == TARGET_SELF)
                return "a 'self' target records no samples";
        if (config->claim == CLAIM_BACKGROUND || config->delay_ms > 0)
                return "it cannot pause, as for a delay or a background claim";
        if (request->timebase || plan->list.events[index].group > 0)
                return "it can be neither a timebase nor in a group";
        for (size_t i = index + 1; i < plan->list.n_events; i++)
                if (plan->events[i].request.off_cpu)
                        return "a run can have it only once";
        return NULL;
}

int plan_check_off_cpu(const struct plan *plan, const struct machine *machine,
                       const struct config *config, struct place place, struct error *err)
{
        size_t index = plan_find_off_cpu(plan);
        if (index == NO_EVENT || plan->list.events[index].n_encodings == 0)
                return 0;

        const struct encoding *encoding = &plan->list.events[index].encodings[0];
        const char *obstacle = find_obstacle(plan, machine, config, index);
        if (obstacle)
                return error_set(err, ERROR_INVALID_PARAMS, "cannot sample 'off-cpu': %s",
                                 obstacle);

        /* A switch happens in the kernel. */
        struct perf_event_attr attr = encoding->attr;
        attr.exclude_kernel = 0;
        if (trial_place(&place, machine, encoding->pmu, &plan->cpus) < 0 ||
            trial_alone(machine->kernel, place, &attr) != -EACCES)
                return 0;
        error_hint(err, "Use the system's pmud, or set kernel.perf_event_paranoid to 1.");
        return error_set(err, ERROR_DENIED,
                         "cannot sample 'off-cpu': this pmud may not measure the kernel");
}

int attrs_add_stack_takers(struct group_attrs *attrs)
{
        struct perf_event_attr *leader = &attrs->members[0].attr;

        attrs->stack_takers = calloc(N_STACK_TAKERS, sizeof(*attrs->stack_takers));
        if (!attrs->stack_takers)
                return -ENOMEM;

        for (size_t i = 0; i < N_STACK_TAKERS; i++) {
                struct stack_taker_attrs *taker = &attrs->stack_takers[i];
                struct perf_event_attr *attr = &taker->member.attr;

                taker->member = attrs->members[0];
                taker->attrs = (struct group_attrs){ .pmu = attrs->pmu,
                                                     .sampling = attrs->sampling,
                                                     .cpu = attrs->cpu,
                                                     .members = &taker->member,
                                                     .n_members = 1 };
                attr->exclude_kernel = attr->enable_on_exec = attr->pinned = 0;
                attr->exclude_idle = 1;
                attr->disabled = attr->freq = i == TAKER_OF_SOME;
                attr->sample_period = attr->freq ? SOME_STACKS_HZ : 1;
        }

        ring_attr_join(leader);
        leader->sample_period = leader->sample_regs_user = leader->sample_stack_user = 0;
        leader->exclude_kernel = 0;
        leader->context_switch = 1;
        return 0;
}
