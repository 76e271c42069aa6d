#include "daemon/plan/group_attrs.h"

#include "daemon/events/encoding.h"
#include "daemon/plan/waiting.h"
#include "daemon/sampling/ring/record.h"

/* In config1, asks arm64 to let the thread read the counter's register. */
#define ARM64_USER_READ (1U << 1)

const struct perf_event_attr dummy_attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
        .exclude_hv = 1,
};

struct builder {
        struct plan *plan;
        const struct machine *machine;
        const struct target *target;
        enum scope scope;
        bool awaits_exec;
        bool is_twin;
        bool counts_lost;
        bool removes_on_exec;
};

void group_attrs_free(struct group_attrs *attrs, size_t n_attrs)
{
        for (size_t i = 0; i < n_attrs; i++) {
                free(attrs[i].members);
                free(attrs[i].stack_takers);
        }
        free(attrs);
}

/* A handed counter may signal its overflows, but tells nothing about them. */
static void attr_prepare_for_handing(struct perf_event_attr *attr, const struct builder *builder,
                                     const struct plan_member *member)
{
        const struct event_request *request = &builder->plan->events[member->event].request;

        if (member->encoding->pmu->kind == PMU_CORE &&
            string_equal(builder->machine->architecture, "aarch64"))
                attr->config1 |= ARM64_USER_READ;

        if (builder->is_twin) {
                attr->precise_ip = 0;
        } else if (event_request_is_sampled(request)) {
                attr->freq = request->frequency_hz > 0;
                attr->sample_period = request->period ?: request->frequency_hz;
                attr->wakeup_events = 1;
                /* The daemon's own descriptor would go on signalling, and kill the new program. */
                attr->remove_on_exec = builder->removes_on_exec;
        }
}

static void attr_prepare_for_recording(struct perf_event_attr *attr, const struct builder *builder,
                                       const struct event_request *sampling, bool leads)
{
        if (leads)
                ring_attr_for_samples(attr, sampling);
        else
                ring_attr_share_clock(attr);
        if (leads && builder->plan->records_cgroups)
                attr->sample_type |= PERF_SAMPLE_CGROUP;
        if (builder->counts_lost)
                attr->read_format |= PERF_FORMAT_LOST;
        if (sampling->timebase && builder->plan->timebase_stays)
                attr->inherit = attr->inherit_thread = 0;
}

/* member is NULL for a dummy. */
static int attrs_add(struct group_attrs *attrs, const struct builder *builder,
                     const struct plan_member *member, bool pinned)
{
        const struct target *target = builder->target;
        bool leads = attrs->n_members == 0;

        struct member_attr *added = ARRAY_APPEND(attrs->members, attrs->n_members);
        if (!added)
                return -ENOMEM;

        added->event = member ? member->event : NO_EVENT;
        added->encoding = member ? member->encoding : NULL;
        added->attr = member ? member->encoding->attr : dummy_attr;
        added->shadow = member && member->shadow;

        struct perf_event_attr *attr = &added->attr;
        attr->size = sizeof(*attr);
        attr->read_format = GROUP_READ_FORMAT;
        attr->disabled = leads;
        attr->pinned = leads && pinned;
        attr->enable_on_exec = leads && builder->awaits_exec && attrs->turn <= 1;
        attr->inherit = target->kind == TARGET_PID && builder->scope != SCOPE_THREAD;
        attr->inherit_thread =
                attr->inherit && (builder->scope == SCOPE_PROCESS || !target->children);
        /* A thread's row only counts, and x86 refuses precision where there are no samples. */
        if (builder->scope == SCOPE_THREAD)
                attr->sample_period = attr->freq = attr->precise_ip = 0;
        if (member && target->kind == TARGET_SELF)
                attr_prepare_for_handing(attr, builder, member);
        /* A timer that joins the group must have the same clock. */
        if (target->kind == TARGET_CPUS)
                ring_attr_share_clock(attr);
        if (attrs->sampling)
                attr_prepare_for_recording(attr, builder, attrs->sampling, leads);
        return 0;
}

/* What is scarce is counted a second time only if that was asked for. */
static bool builder_takes(const struct builder *builder, const struct plan_member *member)
{
        if (builder->scope == SCOPE_THREAD)
                return !member->shadow;
        return builder->scope != SCOPE_PROCESS || builder->target->split_children ||
               !encoding_is_scarce(member->encoding);
}

/*
 * When a CPU goes offline, the kernel splits its groups and reports no error. A read then gives
 * fewer members, which is the only sign. So the first group of each PMU needs at least two.
 */
static bool attrs_need_padding(const struct plan *plan, const struct group_attrs *attrs)
{
        if (attrs->n_members > 1 || plan_is_for_task(plan) ||
            (attrs->pmu && attrs->pmu->kind == PMU_UNCORE))
                return false;

        /* A pinned group that has lost its counter cannot be read. */
        for (const struct group_attrs *earlier = plan->attrs; earlier < attrs; earlier++)
                if (earlier->pmu == attrs->pmu && !earlier->members[0].attr.pinned)
                        return attrs->sampling != NULL;
        return true;
}

/* group is NULL for the clock. */
static int builder_add(const struct builder *builder, const struct plan_group *group, int cpu)
{
        struct plan *plan = builder->plan;
        int r = 0;

        if (group && !builder_takes(builder, &group->members[0]))
                return 0;

        struct group_attrs *attrs = ARRAY_APPEND(plan->attrs, plan->n_attrs);
        if (!attrs)
                return -ENOMEM;

        attrs->scope = builder->scope;
        attrs->cpu = cpu;
        if (group) {
                if (group->sampled && plan_records(plan) && builder->scope == SCOPE_TARGET)
                        attrs->sampling = &plan->events[group->members[0].event].request;
                attrs->pmu = group->pmu;
                attrs->turn = group->turn;
                attrs->is_twin = builder->is_twin;
                for (size_t i = 0; r >= 0 && i < group->n_members; i++)
                        if (builder_takes(builder, &group->members[i]))
                                r = attrs_add(attrs, builder, &group->members[i], group->pinned);
        } else {
                r = attrs_add(attrs, builder, NULL, false);
        }

        if (r >= 0 && attrs->sampling && attrs->sampling->off_cpu)
                r = attrs_add_stack_takers(attrs);
        if (r >= 0 && attrs_need_padding(plan, attrs))
                r = attrs_add(attrs, builder, NULL, false);
        return r;
}

static int builder_add_with_twin(const struct builder *builder, const struct plan_group *group)
{
        struct plan *plan = builder->plan;
        struct builder twin = *builder;

        int r = builder_add(builder, group, -1);
        if (r < 0)
                return r;

        plan->attrs[plan->n_attrs - 1].members[0].shadow = true;
        twin.is_twin = true;
        return builder_add(&twin, group, -1);
}

static int builder_add_sampled(const struct builder *builder, const struct plan_group *group)
{
        const struct machine *machine = builder->machine;
        struct cpuset cpus = machine->present;
        int r = 0;

        if (plan_group_has_twin(builder->plan, group))
                return builder_add_with_twin(builder, group);
        if (!plan_is_for_task(builder->plan) || !plan_records(builder->plan))
                return builder_add(builder, group, -1);

        if (machine->n_core_pmus > 1 && group->pmu->kind == PMU_CORE)
                r = machine_pmu_cpus(machine, group->pmu, &cpus);
        CPUSET_FOREACH(cpu, &cpus)
                if (r >= 0)
                        r = builder_add(builder, group, cpu);
        return r;
}

/* Whoever holds a counter that overflows can make it stop, which only a clock beside it shows. */
static bool plan_needs_clock(const struct plan *plan)
{
        for (size_t i = 0; plan->target == TARGET_SELF && i < plan->n_groups; i++)
                if (plan->groups[i].sampled && !plan_group_has_twin(plan, &plan->groups[i]))
                        return true;
        return plan->n_turns > 0;
}

static int builder_add_scope(struct builder *builder, enum scope scope)
{
        const struct plan *plan = builder->plan;

        builder->scope = scope;
        int r = plan_needs_clock(plan) ? builder_add(builder, NULL, -1) : 0;
        for (size_t i = 0; r >= 0 && i < plan->n_groups; i++)
                if (!plan->groups[i].sampled || scope == SCOPE_THREAD)
                        r = builder_add(builder, &plan->groups[i], -1);
        for (size_t i = 0; r >= 0 && scope == SCOPE_TARGET && i < plan->n_groups; i++)
                if (plan->groups[i].sampled)
                        r = builder_add_sampled(builder, &plan->groups[i]);
        return r;
}

/* A per-task open can be slow, so this one is made to fail later. */
static bool kernel_knows(struct kernel *kernel, struct perf_event_attr attr)
{
        struct place nobody = { .cpu = -1, .tid = INT32_MAX, .cgroup_fd = -1 };

        attr.type = dummy_attr.type;
        attr.config = dummy_attr.config;
        attr.exclude_kernel = 1;
        return trial_alone(kernel, nobody, &attr) != -EINVAL;
}

/* It came with Linux 5.13, together with remove_on_exec, which no trial can ask for. */
static bool kernel_has_inherit_thread(struct kernel *kernel)
{
        return kernel_knows(kernel, (struct perf_event_attr){ .inherit = 1, .inherit_thread = 1 });
}

/* It came with Linux 6.0. */
static bool kernel_counts_lost(struct kernel *kernel)
{
        return kernel_knows(kernel, (struct perf_event_attr){ .read_format = PERF_FORMAT_LOST });
}

/* It came with Linux 5.7. The ids mean something else if perf_event is a version 1 controller. */
static bool kernel_samples_cgroups(struct kernel *kernel)
{
        CLEANUP(free) char *own = NULL;

        return kernel_read_text(kernel, &own, "/proc/self/cgroup") >= 0 &&
               !strstr(own, "perf_event:") && !strstr(own, "perf_event,") &&
               kernel_knows(kernel, (struct perf_event_attr){ .sample_type = PERF_SAMPLE_CGROUP });
}

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
        return hash_bytes(hash, &number, sizeof(number));
}

static uint64_t plan_fingerprint(const struct plan *plan)
{
        uint64_t hash = hash_number(hash_number(HASH_SEED, plan->target), plan->list.n_events);

        CPUSET_FOREACH(cpu, &plan->cpus)
                hash = hash_number(hash, (uint64_t)cpu);
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const char *filter = plan->events[i].request.filter;

                if (filter)
                        hash = hash_bytes(hash_number(hash, i), filter, strlen(filter));
        }

        for (size_t i = 0; i < plan->n_attrs; i++) {
                const struct group_attrs *attrs = &plan->attrs[i];

                hash = hash_number(hash_number(hash, attrs->turn), attrs->n_members);
                for (size_t k = 0; k < attrs->n_members; k++) {
                        struct perf_event_attr attr = attrs->members[k].attr;

                        /* A build against newer headers, or without timers, must find the same
                         * runs. */
                        attr.size = attr.use_clockid = attr.clockid = 0;
                        hash = hash_number(hash, attrs->members[k].event);
                        hash = hash_bytes(hash, &attr, PERF_ATTR_SIZE_VER7);
                }
        }
        return hash;
}

/*
 * A timer runs only while its group counts. The kernel moves uncore groups between CPUs, and a
 * timer's copy of a breakpoint would take a slot.
 */
static bool plan_suits_timers(const struct plan *plan)
{
        for (size_t i = 0; i < plan->n_groups; i++)
                if (plan->groups[i].pmu->kind == PMU_UNCORE ||
                    plan->groups[i].members[0].encoding->attr.type == PERF_TYPE_BREAKPOINT ||
                    plan->groups[i].sampled)
                        return false;
        for (size_t i = 0; i < plan->list.n_events; i++)
                if (plan->events[i].quality == QUALITY_SCALED ||
                    plan->list.events[i].tool != TOOL_NONE)
                        return false;
        return plan->target == TARGET_CPUS && plan->n_groups > 0 && plan->n_turns == 0;
}

int plan_make_attrs(struct plan *plan, const struct machine *machine, const struct config *config)
{
        const struct target *target = &config->target;
        struct builder builder = { .plan = plan, .machine = machine, .target = target };

        builder.awaits_exec = target->on_exec && config->delay_ms == 0;
        builder.counts_lost = plan_records(plan) && kernel_counts_lost(machine->kernel);
        builder.removes_on_exec = plan->target == TARGET_SELF && plan_is_sampled(plan) &&
                                  kernel_has_inherit_thread(machine->kernel);

        plan->records_cgroups =
                plan_records(plan) &&
                (!plan_is_for_task(plan) || plan->events[0].request.counted_event > 0) &&
                kernel_samples_cgroups(machine->kernel);

        int r = builder_add_scope(&builder, SCOPE_TARGET);
        if (r >= 0 && target->kind == TARGET_PID && target->children && plan->n_groups > 0 &&
            kernel_has_inherit_thread(machine->kernel))
                r = builder_add_scope(&builder, SCOPE_PROCESS);
        if (r >= 0 && target->per_thread)
                r = builder_add_scope(&builder, SCOPE_THREAD);

        /* The rows of cgroups are read by the daemon, and must be at each interval's end. */
        plan->is_timed = plan_suits_timers(plan) && target_cgroup_levels(target) == 0 &&
                         plan_gains_by_timers(plan, config->interval_ms * NS_PER_MS, BATCH_NS);
        plan->fingerprint = plan_fingerprint(plan);
        return r;
}
